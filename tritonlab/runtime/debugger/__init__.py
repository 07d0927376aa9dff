"""Runs one program of a finished launch again, a line at a time, and follows its values back to where they began."""
