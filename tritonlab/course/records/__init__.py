"""What is on record: who is in the class, what they handed in and when, and which scores stand."""
