"""Kernels in Gluon, for an H100 or an H200. The wrappers one folder up use them on those cards alone.

Gluon is Triton's lower layer. It leaves to us what Triton decides: layouts, shared memory, when to wait, and
which warps run which code. Read `pipes.py` first. The interpreter cannot run Gluon, so these are tested on a GPU.
"""
