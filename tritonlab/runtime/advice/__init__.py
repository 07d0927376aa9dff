"""What to do about an error whose own words do not say. This only words a finding; it never decides one.

A piece of advice looks at the expression that failed and at what its operands were, never at the line's text.
`kernel.py` explains what the compiler refuses, `launch.py` a launch's arguments, and `host.py` a wrapper's error.
"""
