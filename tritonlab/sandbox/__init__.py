"""Runs untrusted code in a process of its own, within limits. It knows nothing of exercises."""
