"""What a reference competes with: PyTorch in its several forms, and Liger-Kernel and JAX where installed."""

import functools
import importlib.util
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tritonlab.exercises.workload import Action, Function, Workload, compiled

#: Peers that need a library which the course does not install.
_PACKAGES = {"liger": "liger_kernel", "jax": "jax"}


@dataclass(frozen=True)
class Entrant:
    """One way to do a job, with its inputs bound."""

    call: Action
    #: Turns what `call` returns into tensors.
    as_tensors: Callable[[Any], Any] = lambda result: result
    #: For work that PyTorch's events cannot see: waits for what `call` returned.
    wait: Callable[[Any], object] | None = None

    @classmethod
    def of(cls, function: Function, args: Sequence[Any]) -> "Entrant":
        return cls(functools.partial(function, *args))


def _compile(workload: Workload, args: Sequence[Any]) -> Entrant:
    # A backward pass that is timed again and again must not reuse the memory of what it reads.
    with importlib.import_module("torch._functorch.config").patch(donated_buffer=False):
        call = workload.bind(compiled(workload.pytorch), args)
        call()
    return Entrant(call)


def _jax(function: Function, args: Sequence[Any]) -> Entrant:
    # Otherwise JAX takes three quarters of the card's memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    numbers = [place for place, arg in enumerate(args) if not isinstance(arg, torch.Tensor)]
    arrays = [arg if place in numbers else jax.dlpack.from_dlpack(arg) for place, arg in enumerate(args)]
    return Entrant(
        functools.partial(jax.jit(functools.partial(function, jax), static_argnums=numbers), *arrays),
        as_tensors=lambda result: jax.tree.map(torch.from_dlpack, result),
        wait=jax.block_until_ready,
    )


def enter(peer: str, workload: Workload, args: Sequence[Any]) -> Entrant:
    """`peer` is one of the workload's `peer_names`."""
    if peer in workload.peers:
        return Entrant(workload.peers[peer](*args))
    if peer == "jax" and workload.in_jax:
        return _jax(workload.in_jax, args)
    return _compile(workload, args) if peer == "compile" else Entrant(workload.bind(workload.pytorch, args))


def installed(workloads: Iterable[Workload]) -> list[str]:
    names = dict.fromkeys(peer for workload in workloads for peer in workload.peer_names)
    return [peer for peer in names if importlib.util.find_spec(_PACKAGES.get(peer, "torch"))]
