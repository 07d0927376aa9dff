"""Judges a function that is no exercise, against its author's own PyTorch."""
