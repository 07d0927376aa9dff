"""Small random kernels, run on a GPU and in the runtime. `python -m tests.fuzz --help` has the commands."""
