"""Judges a Metropolis sampler whose random stream is its own choice. See docs/random-kernels.md."""
