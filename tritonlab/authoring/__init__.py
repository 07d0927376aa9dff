"""For whoever writes an exercise: test answers, and the checks behind `tritonlab verify`."""

from tritonlab.authoring.variants import right, wrong

__all__ = ["right", "wrong"]
