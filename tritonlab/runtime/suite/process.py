"""Puts the stand-in for the card in place, for every thread of this process, and takes it away again."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from tritonlab.runtime import machine, pace, placement, plain_launch, routing, stand_in
from tritonlab.runtime.cards import Card
from tritonlab.runtime.suite import cuda_calls, launches, modes


def _replacements() -> Iterator[tuple[Any, str, Any]]:
    """PyTorch's modes belong to one thread, and `backward` runs without the one that saw it called."""
    start, run_backward = threading.Thread.start, torch.autograd._engine_run_backward

    def start_with_modes(thread: Any) -> None:
        thread.run = modes.in_this_thread()(thread.run)
        start(thread)

    def backward_with_modes(*args: Any, **kwargs: Any) -> Any:
        with modes.seeing_devices(), modes.allocating(on_card=True):
            return run_backward(*args, **kwargs)

    yield threading.Thread, "start", start_with_modes
    yield torch.autograd, "_engine_run_backward", backward_with_modes
    yield stand_in, "understands_cuda", modes.sees_devices
    yield placement, "is_active", True
    yield from cuda_calls.replacements()
    yield from launches.replacements()


@contextmanager
def standing_in(card: Card, seconds: float) -> Iterator[None]:
    """A test's launches are interpreted for up to `seconds` in all, or with 0 for as long as they take."""
    routing.install()
    settings = [
        (machine, "preset", card),
        (machine, "chosen", card),
        (plain_launch, "budget", pace.Budget(seconds) if seconds else None),
    ]
    with ExitStack() as stack:
        for group in (settings, _replacements()):
            for owner, name, value in group:
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        stack.enter_context(modes.in_this_thread())
        # That mode lies below ours, and PyTorch can take it away only while it does.
        stack.callback(torch.set_default_device, None)
        yield


def begin_test() -> None:
    modes.hints.clear()
    launches.log.counts_memory = False
    if plain_launch.budget:
        plain_launch.budget.spent = 0.0
