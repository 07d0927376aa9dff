"""A student's own folder: their copies of the lessons, and newer editions of them."""
