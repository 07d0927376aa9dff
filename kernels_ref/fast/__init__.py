"""Tuned references. Each keeps the contract of the plain one with its name, which grading goes on using.

A wrapper chooses its tiles from the shape. `scripts/tune.py` tries others, through the `tiles` argument.
On an H100 or an H200 some hand over to a Gluon kernel in `hopper/`, unless they are given `tiles`.
"""
