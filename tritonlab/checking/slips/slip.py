"""A guess at what went wrong, with the change that would prove it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tritonlab.runtime.recording import Site
from tritonlab.runtime.session import Repair
from tritonlab.units import listed

_MOST_SHOWN = 2


@dataclass(frozen=True, order=True)
class Edit:
    #: A function's whole text.
    original: str
    #: Which of its bytes are replaced.
    start: int
    end: int
    text: str

    def overlaps(self, other: "Edit") -> bool:
        return self.original == other.original and self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Slip:
    #: What is wrong, without the cure. Empty if the change says it all.
    name: str
    #: The change, in words that follow "With".
    change: str
    site: Site | None
    edits: tuple[Edit, ...] = ()
    #: What else to do or to know, where the change is not simply one to copy.
    advice: str = ""
    #: Slips of one rule that share this are often made together, so they are also tried together.
    family: str = ""
    #: One of `Repair.settings`.
    setting: tuple[str, str | int, str] | None = None
    skips_trial_runs: bool = False
    #: The positions of the arguments to make contiguous.
    contiguous: tuple[int, ...] = ()
    #: The slips that it was put together from.
    parts: tuple["Slip", ...] = ()

    @property
    def is_certain(self) -> bool:
        """It leaves the code as it is, so one input that it mends is proof enough."""
        return bool(self.contiguous) or self.skips_trial_runs


def together(slips: Sequence[Slip]) -> Slip:
    """The same slip, made in several places."""
    shown = [slip.change for slip in slips[:_MOST_SHOWN]]
    if rest := sorted({slip.site.line for slip in slips[_MOST_SHOWN:] if slip.site}):
        shown.append(f"the like on line{'s' * (len(rest) > 1)} {listed(list(map(str, rest)))}")
    edits = tuple(edit for slip in slips for edit in slip.edits)
    return replace(slips[0], change=", and ".join(shown), edits=edits, family="", parts=tuple(slips))


def can_combine(slips: Sequence[Slip]) -> bool:
    edits = sorted(edit for slip in slips for edit in slip.edits)
    return not any(map(Edit.overlaps, edits, edits[1:]))


def repair_for(slips: Sequence[Slip], *, compiles: bool) -> Repair:
    texts: dict[str, str] = {}
    for edit in sorted((edit for slip in slips for edit in slip.edits), reverse=True):
        text = texts.get(edit.original, edit.original).encode()
        texts[edit.original] = text[: edit.start].decode() + edit.text + text[edit.end :].decode()
    settings = [slip.setting for slip in slips if slip.setting]
    return Repair(texts, settings, any(slip.skips_trial_runs for slip in slips), compiles)
