"""Marking written answers in a spreadsheet."""
