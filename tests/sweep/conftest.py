import pytest

from tests.sweep.kernels import edited
from tritonlab.sweep.judge import sweep


@pytest.fixture
def swept(define):
    """Sweeps one of the kernels, after replacing each text in it with the one that follows."""

    def run(source, *edits, **choices):
        module = define(edited(source, *edits))
        return sweep(module.f, module.g, module.make, **choices)

    return run
