"""`bench` times right results only. Here the references are interpreted, and the peers run on the CPU."""

import itertools
import pickle

import pytest
import torch

from tests.answers import ROOT
from tests.benchmarks.workloads import SUITE, small
from tritonlab.benchmarks import peers, verify
from tritonlab.benchmarks.verify import NotTimedError, as_tuple
from tritonlab.checking.compare import from_spec
from tritonlab.layout import Course
from tritonlab.references import load_reference
from tritonlab.runtime import machine, routing
from tritonlab.runtime.cards import CARDS
from tritonlab.sandbox import pickling

RANDOM = [name for name, benchmark in SUITE.items() if benchmark.workload.random_faults]
STEP, CHAIN = (SUITE[name].workload.pytorch for name in ("metropolis_step", "metropolis_chain"))


def check_random(name, function, shape):
    benchmark = SUITE[name]
    args = benchmark.workload.inputs(shape)
    benchmark.verify("it", function(*args), args)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", SUITE)
def test_each_reference_is_verified(name, monkeypatch):
    routing.install()
    if SUITE[name].exercise.needs_newer_card:
        monkeypatch.setattr(machine, "chosen", CARDS[SUITE[name].exercise.capability])
    reference = load_reference(Course(ROOT), SUITE[name].exercise)
    if SUITE[name].workload.random_faults:
        check_random(name, reference, small(name))
        return
    args = SUITE[name].workload.inputs(small(name))
    result = reference(*args)
    SUITE[name].verify("it", result, args)
    as_tuple(result)[-1].view(-1)[-1] += 1
    with pytest.raises(NotTimedError, match="outside the tolerance in 1 of"):
        SUITE[name].verify("it", result, args)


@pytest.mark.parametrize("name", [name for name in SUITE if name not in RANDOM])
def test_pytorch_does_the_job_that_the_contract_states(name):
    workload = SUITE[name].workload
    args = workload.inputs(small(name))
    theirs = as_tuple(workload.bind(workload.pytorch, args)())
    # PyTorch's attention keeps its logsumexp to itself.
    verify.peer("PyTorch", theirs, as_tuple(from_spec(SUITE[name].exercise, list(args)).value)[: len(theirs)])


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        (lambda x: None, "Does not return a tensor"),
        (lambda x: x.softmax(1).float(), "wrong dtype"),
        (lambda x: x.softmax(1) * torch.nan, "192 of 192 elements"),
    ],
)
def test_a_result_must_keep_the_contract(wrong, says):
    args = SUITE["softmax"].workload.inputs((64, 3))
    with pytest.raises(NotTimedError, match=says):
        SUITE["softmax"].verify("it", wrong(*args), args)


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        (lambda x, p, seed: torch.zeros_like(x), "drops 100,000 of 100,000"),
        (lambda x, p, seed: x / (1 - p), "drops 0 of 100,000"),
        (lambda x, p, seed: x * (torch.rand_like(x) > p), "neither 0 nor"),
        (lambda x, p, seed: torch.dropout(x, p, True).float(), "does not return a torch.bfloat16"),
    ],
)
def test_a_wrong_dropout_is_refused(wrong, says):
    with pytest.raises(NotTimedError, match=says):
        check_random("dropout_fast", wrong, (100_000,))


@pytest.mark.parametrize("name", SUITE)
def test_a_worker_makes_the_judges_inputs_from_the_seed(name):
    make = SUITE[name].workload.maker(small(name))
    torch.testing.assert_close(pickle.loads(pickling.dumps(make))(7), make(7), rtol=0, atol=0)
    assert not torch.equal(make(7)[0], make(8)[0])


def test_inputs_share_no_noise_with_the_global_generator():
    (x,) = SUITE["softmax"].workload.inputs((10, 100))
    assert (x == torch.randn_like(x)).float().mean() < 0.05


def moves_to_nan(*args):
    x, accepted = STEP(*args)
    return x.masked_fill(accepted[:, None], torch.nan), accepted


def keeps_rejected_moves(x, mu, sigma, step_size, seed):
    return x + step_size * torch.randn_like(x), STEP(x, mu, sigma, step_size, seed)[1]


@pytest.mark.parametrize(
    ("name", "wrong", "says"),
    [
        ("metropolis_step", keeps_rejected_moves, "moves chains that it rejected"),
        ("metropolis_step", lambda x, *_: (x, torch.zeros_like(x[:, 0]).bool()), "mean acceptance"),
        ("metropolis_step", lambda *args: (args[0], STEP(*args)[1]), "mean squared jump"),
        ("metropolis_step", lambda x, *_: x, "two tensors"),
        ("metropolis_step", lambda x, *_: (x, x[:, 0]), "does not return a torch.bool"),
        ("metropolis_step", moves_to_nan, "mean squared jump"),
        (
            "metropolis_chain",
            lambda *args: CHAIN(*args[:-1], 90),
            "acceptance",
        ),
    ],
)
def test_a_wrong_sampler_is_refused(name, wrong, says):
    with pytest.raises(NotTimedError, match=says):
        check_random(name, wrong, (2000, 4))


DRAW = SUITE["sample_token"].workload.pytorch


@pytest.mark.parametrize(
    ("wrong", "shape", "says"),
    [
        (lambda logits, *_: logits.argmax(1), (16, 50257), "draws likely tokens too often"),
        (lambda logits, *_: logits.argmax(1), (4099, 33), "draws likely tokens too often"),
        (lambda logits, *rest: DRAW(0 * logits, *rest), (32, 50257), "draws unlikely tokens too often"),
        (lambda logits, *rest: DRAW(1.3 * logits, *rest), (4099, 1001), "draws likely tokens too often"),
        (lambda logits, *rest: DRAW(logits, *rest).roll(1), (64, 1001), "draws unlikely tokens too often"),
        (lambda logits, *rest: DRAW(logits, *rest) + 1000, (1, 1000), "a token that does not exist"),
    ],
)
def test_a_wrong_draw_of_tokens_is_refused(wrong, shape, says):
    with pytest.raises(NotTimedError, match=says):
        check_random("sample_token", wrong, shape)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 3), (4099, 33)])
def test_a_right_draw_of_tokens_has_no_faults(shape):
    workload = SUITE["sample_token"].workload
    args = workload.inputs(shape)
    assert [fault for _ in range(20) for fault in workload.random_faults(DRAW(*args), None, *args)] == []


@pytest.mark.parametrize("name", RANDOM)
def test_pytorch_is_never_refused_at_the_sweeps_smallest_size(name):
    workload = SUITE[name].workload
    args = workload.inputs(workload.sweep[0])
    for result, expected in itertools.pairwise(workload.pytorch(*args) for _ in range(101)):
        SUITE[name].verify("it", result, args, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("peer", "name"),
    [
        ("compile", "residual_rmsnorm"),
        ("compile", "metropolis_chain"),
        ("compile", "rmsnorm_backward"),
        ("compile", "cross_entropy"),
        ("compile", "rope"),
        ("compile", "sample_token"),
        *(
            (peer, name)
            for name, benchmark in SUITE.items()
            for peer in benchmark.workload.peer_names
            # The CPU has no cuDNN.
            if peer not in ("eager", "compile", "cudnn")
        ),
    ],
)
def test_a_peer_does_the_same_job(peer, name, monkeypatch):
    if peer == "jax":  # `make test-all` installs its build for the CPU.
        monkeypatch.setattr(machine, "device", lambda: machine.CPU)
    routing.install()
    workload = SUITE[name].workload

    def run(*args):
        entrant = peers.enter(peer, workload, args)
        return entrant.as_tensors(entrant.call())

    if SUITE[name].workload.random_faults:
        check_random(name, run, (2000, 4)[: len(small(name))])
    else:
        args = workload.inputs(small(name))
        verify.peer(peer, run(*args), workload.bind(workload.pytorch, args)())
