"""The known mistakes in plain-Python exercises. Students get only what these give on the visible cases."""
