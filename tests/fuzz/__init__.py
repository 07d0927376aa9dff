"""Small random kernels, run on a GPU and in the runtime. `python -m scripts.fuzz --help` has the commands."""
