"""The GPUs that kernels can be compiled for, and the names that people give them."""

import re
from typing import NamedTuple

from tritonlab.layout import CourseError


class Card(NamedTuple):
    name: str
    capability: int
    multiprocessors: int
    #: The most that one program may use, in bytes.
    shared_memory: int
    threads_per_multiprocessor: int
    l2_mib: int
    memory_gib: int

    @property
    def model(self) -> str:
        return self.name.split()[-1]


_KNOWN = (
    Card("NVIDIA A100", 80, 108, 166_912, 2048, 40, 80),
    Card("NVIDIA GeForce RTX 3090", 86, 82, 101_376, 1536, 6, 24),
    Card("NVIDIA A10", 86, 72, 101_376, 1536, 6, 24),
    Card("NVIDIA RTX A6000", 86, 84, 101_376, 1536, 6, 48),
    Card("NVIDIA Jetson AGX Orin", 87, 16, 166_912, 1536, 4, 64),
    Card("NVIDIA GeForce RTX 4090", 89, 128, 101_376, 1536, 72, 24),
    Card("NVIDIA L4", 89, 58, 101_376, 1536, 48, 24),
    Card("NVIDIA L40S", 89, 142, 101_376, 1536, 96, 48),
    Card("NVIDIA H100", 90, 132, 232_448, 2048, 50, 80),
    Card("NVIDIA H200", 90, 132, 232_448, 2048, 50, 141),
    Card("NVIDIA B200", 100, 148, 232_448, 2048, 126, 180),
    Card("NVIDIA GeForce RTX 5090", 120, 170, 101_376, 1536, 96, 32),
)
#: The card that stands for each compute capability: the first of its kind above.
CARDS = {card.capability: next(c for c in _KNOWN if c.capability == card.capability) for card in _KNOWN}
_TOO_OLD = re.compile(r"t4|[vp]100|p40?|k80|(10|16|20)[5-8]0(ti)?|[3-7]\d")


def find(name: str | int) -> Card:
    """By its model, as in "RTX 4090" or "h100", or by its compute capability, as in "sm_90", "9.0" or 90."""
    text = re.sub(r"sm_?(\d+)a?|(\d+)\.(\d)", r"\1\2\3", str(name).lower())
    words = re.findall(r"[a-z\d]+", re.sub(r"[rg]tx", " ", text))
    for card in _KNOWN:
        if card.model.lower() in words or words == [str(card.capability)]:
            return card
    problem = f"There is no card called {name!r} here."
    if words and _TOO_OLD.fullmatch(words[-1]):
        problem = f"{name!r} is too old: Triton needs compute capability 8.0 (sm_80) or later."
    choices = (
        f"{', '.join(card.model for card in _KNOWN if card.capability == target)} (sm_{target})"
        for target in CARDS
    )
    raise CourseError(f"{problem} Choose from: {'; '.join(choices)}.")
