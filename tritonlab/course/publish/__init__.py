"""From `source/` to students: editions, their cells in the gradebook, and hand-outs."""
