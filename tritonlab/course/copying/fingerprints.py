"""What is compared of an answer: its runs of tokens, and its names and comments, less what the lesson gives."""

import re
import zlib
from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np
from copydetect.utils import find_fingerprint_overlap, get_copied_slices, get_document_fingerprints

from tritonlab.course.copying.tokens import Token, tokens_of

#: Tokens in a run. About one line of a kernel.
RUN = 8
#: In words. Enough for a `### BEGIN SOLUTION` that was left in.
_SHORTEST_COMMENT = 2


def _phrase(token: Token) -> str:
    """A name, or a comment's words. Empty for code, and for a comment too short to be anyone's own."""
    if token.kind != "comment":
        return token.text if token.kind == "name" else ""
    words = re.findall(r"\w+", token.text.lower())
    return " ".join(words) if len(words) >= _SHORTEST_COMMENT else ""


@dataclass
class Fingerprints:
    text: str = ""
    code: list[Token] = field(default_factory=list)
    #: Where in `code` each run starts, by its hash.
    runs: dict[int, list[int]] = field(default_factory=dict)
    #: Names and comments.
    phrases: dict[str, list[Token]] = field(default_factory=dict)
    #: The indices in `code` of what the lesson gives.
    given: set[int] = field(default_factory=set)

    def covered_by(self, other: "Fingerprints") -> set[int]:
        """The indices in `code` that lie in a run which the other has too."""
        starts, _ = find_fingerprint_overlap(set(self.runs), other.runs, self.runs, other.runs)
        slices = get_copied_slices(np.asarray(starts), RUN)
        return {index for start, end in slices.T for index in range(start, end)}

    @cached_property
    def lines(self) -> set[str]:
        return {line.strip() for line in self.text.split("\n")}

    def _on_lines(self, wanted: set[str]) -> set[int]:
        """For given code that is shorter than a run, such as the head of a function."""
        lines = self.text.split("\n")
        ends = list(accumulate(len(line) + 1 for line in lines))
        places = (bisect(ends, token.start) for token in self.code)
        is_wanted = [line.strip() in wanted for line in lines]
        return {index for index, line in enumerate(places) if is_wanted[line]}

    def without(self, lesson: "Fingerprints") -> "Fingerprints":
        """Given lines in a new order are still given, so a run counts only if it has a token that is not."""
        given = self.covered_by(lesson) | self._on_lines(lesson.lines)
        runs = {
            run: own
            for run, starts in self.runs.items()
            if (own := [start for start in starts if not given.issuperset(range(start, start + RUN))])
        }
        phrases = {phrase: found for phrase, found in self.phrases.items() if phrase not in lesson.phrases}
        # A `pass` in place of the stub makes a few runs, and no answer.
        is_answer = len(self.code) - len(given) >= RUN // 2
        return Fingerprints(self.text, self.code, runs if is_answer else {}, phrases, given)


def fingerprints_of(pieces: Iterable[str]) -> Fingerprints:
    """No run spans two pieces, so their order does not matter."""
    found = Fingerprints()
    for written in pieces:
        # A long run of white space would take Pygments minutes.
        piece = re.sub(r"\n\s*\n", "\n\n", re.sub(r"[^\S\n]{200,}", " ", written))
        tokens = list(tokens_of(piece, offset=len(found.text)))
        code = [token for token in tokens if token.kind != "comment"]
        # copydetect calls `hash`, which differs between processes for a string, but not for a tuple of integers.
        numbers = tuple(0 if token.kind == "name" else zlib.crc32(token.text.encode()) for token in code)
        # A window of 1 keeps every run. Answers are too short to sample.
        for run, starts in get_document_fingerprints(numbers, RUN, 1)[1].items():
            found.runs.setdefault(int(run), []).extend(len(found.code) + int(start) for start in starts)
        for token in tokens:
            if phrase := _phrase(token):
                found.phrases.setdefault(phrase, []).append(token)
        found.code += code
        found.text += piece + "\n\n"
    return found
