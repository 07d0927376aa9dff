"""Generated kernels must store here what they stored on an H200."""

import pytest

from tests.fuzz import generator, running

RESULTS = running.load(running.SAMPLE)


@pytest.mark.parametrize("result", RESULTS, ids=[str(case["seed"]) for case, _ in RESULTS])
@pytest.mark.slow
def test_the_runtime_agrees_with_the_gpu(result):
    assert running.in_runtime(result) is None


def test_one_wrong_bit_is_a_disagreement():
    case, recorded = RESULTS[0]
    assert "1 lanes differ" in running.in_runtime((case, bytes([recorded[0] ^ 1]) + recorded[1:]))


def test_a_seed_gives_one_kernel():
    assert generator.generate(5) == generator.generate(5) != generator.generate(6)
