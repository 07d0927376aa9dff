"""What came of one call, as plain data."""

import traceback
from dataclasses import dataclass, field
from typing import Any

import torch

from tritonlab.runtime import errors, host_clock, machine
from tritonlab.runtime.advice.host import advise
from tritonlab.runtime.errors import Cause
from tritonlab.runtime.recording import Recording, Remark, Site, Tuning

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
    #: If it launched a kernel and returned no tensor: what its tensor arguments hold now.
    arguments: list[torch.Tensor] = field(default_factory=list)
    #: What the arguments that keep a list of `calls`, as a simulated GPU does, were asked to do.
    calls: list[list[str]] = field(default_factory=list)
    printed: str = ""
    #: How many configurations an autotuned kernel offered.
    configs: int = 1
    #: How many Triton operations were interpreted.
    work: int = 0
    #: How many lanes of loads and stores were recorded.
    lanes: int = 0
    tunings: list[Tuning] = field(default_factory=list)
    #: What `Options.explains` asked for.
    origin: Remark | None = None


def failure_from(error: BaseException) -> Failure:
    """Describes an exception by the student's own innermost line."""
    if isinstance(error, errors.LaunchError):
        writes = getattr(error, "writes", False)
        return Failure(error.cause, error.headline, error.message, error.site, writes=writes)
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(frame, line) for frame, line in frames if not errors.is_library(frame)]
    site = errors.site_at(own[-1][0].f_code.co_filename, own[-1][1]) if own else None
    try:
        text = str(error)[:_MAX_MESSAGE]
    except Exception:  # Its `__str__` is the answer's own code.
        text = ""
    if isinstance(error, SyntaxError):
        site, text = Site(error.filename or "", error.lineno or 1, (error.text or "").strip()), error.msg
    if isinstance(error, errors.Unsampled):
        return Failure("unsampled", "Too large to run whole", text, site)
    if isinstance(error, host_clock.HostTimeout):
        return Failure(
            "timeout", "Runs for too long", "It was still on this line when its time ran out.", site
        )
    if isinstance(error, NotImplementedError) and own and own[-1] == frames[-1]:
        return Failure("not-started", "Not started", "Replace this line with your code.", site)
    in_cuda = any(str(frame.f_globals.get("__name__")).startswith("torch.cuda") for frame, _ in frames)
    if not machine.has_gpu() and (in_cuda or text == errors.NO_GPU):
        return Failure("machine", errors.MachineLimitError.headline, "This line needs a real GPU.", site)
    said = text + "." * (text[-1:] not in ".?")
    message = advise(error, said) or said
    raised = tuple(cls.__name__ for cls in type(error).__mro__)
    return Failure("error", f"Raises `{raised[0]}`", message, site, raised)
