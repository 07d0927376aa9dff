"""Calls a student's function once and returns everything that happened, as plain data."""

import functools
import inspect
import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
import torch

from tritonlab.runtime import backward, draws, hollow, host, host_clock, machine, routing
from tritonlab.runtime.outcome import Opaque, Run, failure_from
from tritonlab.runtime.session import Options, Session, storage_bytes, tensors_in

_MAX_PRINTED = 2000


class _Head(io.StringIO):
    """Keeps the start of what is printed, so that a flood costs no memory."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, _MAX_PRINTED - self.tell())])
        return len(text)


def copy_to(value: Any, device: torch.device | str) -> Any:
    """A deep copy on `device` in which tensors keep their strides, offset and gaps."""
    if isinstance(value, torch.Tensor):
        storage = storage_bytes(value).to(device, copy=True).untyped_storage()
        layout = value.storage_offset(), value.shape, value.stride()
        return torch.empty(0, dtype=value.dtype, device=device).set_(storage, *layout)
    if type(value) in (list, tuple):
        return type(value)(copy_to(item, device) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value)  # Made anew from its fields, so a simulated device starts idle in every call.
    return value


def _as_data(value: Any, depth: int = 0) -> Any:
    if isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_meta:
        return copy_to(value, "cpu")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range) and depth < 8 and len(value) <= 1 << 20:
        items = [_as_data(item, depth + 1) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if (
        value is None
        or type(value) in (bool, float, str)
        or (type(value) is int and value.bit_length() < 4096)
    ):
        return value
    return Opaque(type(value).__name__)


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, torch.Tensor):
        return torch.equal(storage_bytes(before).cpu(), storage_bytes(after).cpu())
    return repr(before) == repr(after)


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return [""] * count
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return (names + [""] * count)[:count]


def observe(function: Callable[..., Any], args: Sequence[Any], options: Options) -> Run:
    """Runs `function` on copies of `args`. Nothing that it raises escapes, except an interrupt."""
    routing.install()
    session, run, printed = Session(options), Run(), _Head()
    copies = [
        arg.build(session) if isinstance(arg, hollow.Repeated) else copy_to(arg, machine.device())
        for arg in args
    ]
    names = [name or f"argument {i + 1}" for i, name in enumerate(parameter_names(function, len(args)))]
    if options.differentiates:
        names[-1] = "upstream"
        function = functools.partial(backward.with_gradients, function, names)
    for name, value in zip(names, copies, strict=True):
        for tensor in tensors_in(value):
            buffer = session.buffer_of(tensor)
            buffer.origin, buffer.name = "input", name

    try:
        with (
            redirect_stdout(printed),
            redirect_stderr(printed),
            host.watch(session),
            host_clock.limit(options.host_seconds),
        ):
            result = function(*copies)
        if options.on_gpu:
            torch.cuda.synchronize()
        # A sampled result is known only from its stores.
        run.result = None if options.samples else _as_data(result)
        if options.samples or tensors_in(run.result):
            session.recording.outputs = [session.view_of(tensor) for tensor in tensors_in(result)]
        session.promote(*(view.buffer for view in session.recording.outputs))
        if not options.samples:
            run.modified = [
                name for name, old, new in zip(names, args, copies, strict=True) if not _same(old, new)
            ]
        if session.recording.launches and not (options.samples or session.recording.outputs):
            run.arguments = _as_data(tensors_in(copies))
        run.calls = [call for arg in copies if is_dataclass(arg) for call in getattr(arg, "calls", ())]
        session.recording.finished = True
        if options.traces_draws:
            draws.record_influences(session)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        run.failure = failure_from(error)
    hollow.fill_survivors(session)
    run.recording, run.printed = session.recording, printed.getvalue()
    run.configs, run.work, run.tunings = session.configs, session.work, session.tunings
    return run
