"""Calls a student's function once and returns everything that happened, as plain data."""

import functools
import inspect
import io
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Literal

import numpy as np
import torch

from tritonlab.runtime import backward, draws, errors, host, host_clock, machine, routing
from tritonlab.runtime.advice import advise
from tritonlab.runtime.recording import Recording, Site
from tritonlab.runtime.session import Options, Session, current, storage_bytes

Cause = Literal[
    "not-started", "compile-error", "out-of-bounds", "race", "timeout", "machine", "error", "crash"
]

_CAUSES: dict[type, Cause] = {
    errors.NotStartedError: "not-started",
    errors.CompileError: "compile-error",
    errors.ResourceError: "compile-error",
    errors.OutOfBoundsError: "out-of-bounds",
    errors.RaceError: "race",
    errors.WorkLimitError: "timeout",
    errors.MachineLimitError: "machine",
}
_MAX_PRINTED = 2000
_MAX_MESSAGE = 600


@dataclass(frozen=True)
class Failure:
    cause: Cause
    title: str
    message: str
    site: Site | None = None
    #: The exception's class and its bases, for contracts that ask for one.
    raised: tuple[str, ...] = ()
    #: The access that was out of bounds was not a load.
    writes: bool = False


@dataclass(frozen=True)
class Opaque:
    """A returned object that is not plain data."""

    type_name: str


@dataclass
class Run:
    result: Any = None
    failure: Failure | None = None
    recording: Recording = field(default_factory=Recording)
    #: The names of the arguments whose contents changed.
    modified: list[str] = field(default_factory=list)
    printed: str = ""
    #: How many configurations an autotuned kernel offered.
    configs: int = 1
    #: How many Triton operations were interpreted.
    work: int = 0
    #: An autotuner prepared tensors, as it does only in a call that tunes.
    reset_by_tuner: bool = False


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


def failure_from(error: BaseException) -> Failure:
    """Describes an exception by the student's own innermost line."""
    if isinstance(error, errors.LaunchError):
        cause, writes = _CAUSES.get(type(error), "error"), getattr(error, "writes", False)
        return Failure(cause, error.headline, error.message, error.site, writes=writes)
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(frame, line) for frame, line in frames if not errors.is_library(frame)]
    site = errors.site_at(own[-1][0].f_code.co_filename, own[-1][1]) if own else None
    text = str(error)[:_MAX_MESSAGE]
    if isinstance(error, SyntaxError):
        site, text = Site(error.filename or "", error.lineno or 1, (error.text or "").strip()), error.msg
    if isinstance(error, host_clock.HostTimeout):
        return Failure(
            "timeout", "Runs for too long", "It was still on this line when its time ran out.", site
        )
    if isinstance(error, NotImplementedError) and own and own[-1] == frames[-1]:
        return Failure("not-started", "Not started", "Replace this line with your code.", site)
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in frames]
    if not machine.has_gpu() and any(m.startswith(("torch.cuda", "triton.runtime.driver")) for m in modules):
        return Failure("machine", errors.MachineLimitError.headline, "This line needs a real GPU.", site)
    said, advice = advise(text, site.code if site else "", in_kernel=False)
    message = f"{said.rstrip('.')}. {advice}".strip() if said else advice
    raised = tuple(cls.__name__ for cls in type(error).__mro__)
    return Failure("error", f"Raises `{raised[0]}`", message, site, raised)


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
    copies = copy_to(list(args), machine.device())
    names = [name or f"argument {i + 1}" for i, name in enumerate(parameter_names(function, len(args)))]
    if options.differentiates:
        names[-1] = "upstream"
        function = functools.partial(backward.with_gradients, function, names)
    for name, value in zip(names, copies, strict=True):
        for tensor in host.tensors_in(value):
            buffer = session.buffer_of(tensor)
            buffer.origin, buffer.name = "input", name

    token = current.set(session)
    try:
        with redirect_stdout(printed), redirect_stderr(printed), host.watch(session):  # noqa: SIM117
            with host_clock.limit(options.host_seconds):
                result = function(*copies)
        if options.on_gpu:
            torch.cuda.synchronize()
        run.result = _as_data(result)
        if host.tensors_in(run.result):
            session.recording.outputs = [session.view_of(tensor) for tensor in host.tensors_in(result)]
        session.promote(*(view.buffer for view in session.recording.outputs))
        run.modified = [
            name for name, old, new in zip(names, args, copies, strict=True) if not _same(old, new)
        ]
        session.recording.finished = True
        if options.traces_draws:
            draws.record_influences(session)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        run.failure = failure_from(error)
    finally:
        current.reset(token)
    run.recording, run.printed = session.recording, printed.getvalue()
    run.configs, run.work, run.reset_by_tuner = session.configs, session.work, session.reset_by_tuner
    return run
