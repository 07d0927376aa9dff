"""Prepares the process for a run with `--tritonlab`. The environment comes first, before PyTorch reads it."""

import shutil
from argparse import Namespace
from contextlib import ExitStack

import pytest

from tritonlab.layout import CourseError
from tritonlab.systems import why_unsupported


def start(config: pytest.Config, options: Namespace) -> object:
    """Returns the plugin that judges the tests."""
    if reason := why_unsupported():
        raise pytest.UsageError(reason)
    if not options.tritonlab_seconds >= 0:
        raise pytest.UsageError("--tritonlab-seconds takes a number of seconds, or 0 for no limit.")
    stack = ExitStack()
    config.add_cleanup(stack.close)
    environment = stack.enter_context(pytest.MonkeyPatch.context())
    # A launch on a real GPU has no guard, so the flag means the same on every machine only if that is hidden.
    environment.setenv("CUDA_VISIBLE_DEVICES", "")
    environment.delenv("TRITON_INTERPRET", raising=False)
    # `torch.compile` would make code for the CPU, and cannot trace the stand-in.
    environment.setenv("TORCHDYNAMO_DISABLE", "1")

    from tritonlab.pytest_plugin.verdicts import Verdicts
    from tritonlab.runtime import cards, machine
    from tritonlab.runtime.suite import process

    if machine.has_any_card():
        raise pytest.UsageError(
            "--tritonlab hides the GPU, and this process has already started it. Use a new one."
        )
    try:
        card = cards.find(options.tritonlab_card or machine.DEFAULT_TARGET)
    except CourseError as error:
        raise pytest.UsageError(f"--tritonlab-card: {error}") from None
    stack.enter_context(process.standing_in(card, options.tritonlab_seconds))
    header = f"tritonlab: standing in for an {card.name} (sm_{card.capability}); kernels are interpreted under guard"
    if shutil.which("nvidia-smi"):
        header += "\ntritonlab: this machine's own GPU is hidden; leave out --tritonlab to run on it"
    return Verdicts(header)
