"""Rebuilds a submission on the released notebook: our cells, with the student's answers and own cells."""

import copy
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape

from nbformat import NotebookNode, v4
from nbgrader import utils

from tritonlab.answers.notebooks import ANSWER_CELL_PREFIX, TEST_CELL_PREFIX, Cell, cells_of


@dataclass
class Rebuilt:
    notebook: NotebookNode
    #: How many of the exercises' cells were found, and how many answers differ from the blank edition's.
    found: int = 0
    answered: int = 0
    #: The exercises that it has answer cells for, and this lesson does not.
    foreign: list[str] = field(default_factory=list)
    #: For the instructor: each choice between competing answers.
    notes: list[str] = field(default_factory=list)

    @property
    def is_this_lesson(self) -> bool:
        """A later lesson may well define an earlier one's function."""
        return self.found > 0 and self.found >= len(self.foreign)


def as_text(markdown: str) -> str:
    """Markdown that shows a student's words as they were typed, and can hold no markup of theirs."""
    text = re.sub(r"[\n$\\*_\[]", lambda special: f"&#{ord(special[0])};", escape(markdown.strip()))
    text = re.sub(r"`([^`]+)`", r"<code>\1</code>", text).replace("`", "&#96;")
    return f'<div class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap">{text}</div>'


def gist(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.strip().splitlines() if line.strip())


def _defines(text: str, name: str) -> bool:
    name = re.escape(name)
    return re.search(rf"^(def\s+{name}\b|{name}\s*=[^=])", text, re.MULTILINE) is not None


class _Rebuilder:
    """A `slot` indexes the released notebook's cells, and an `index` the student's."""

    def __init__(self, template: NotebookNode, cells: list[Cell], prose: Callable[[str], str]) -> None:
        self.prose = prose
        self.template, self.cells, self.ours = template, cells, cells_of(template)
        self.gists = [gist(cell.text) for cell in cells]
        self.answer_slots = [slot for slot, cell in enumerate(template.cells) if utils.is_solution(cell)]
        self.by_name = {name: slot for slot, cell in enumerate(self.ours) for name in cell.names}
        self.blank = [gist(cell.text) for cell in self.ours]
        counts = Counter(self.blank)
        by_text = {text: slot for slot, text in enumerate(self.blank) if counts[text] == 1}
        #: The cell of ours that each of theirs is, or began as.
        self.origin = [
            next((self.by_name[name] for name in cell.names if name in self.by_name), by_text.get(text))
            for cell, text in zip(cells, self.gists, strict=True)
        ]
        self.answers: dict[int, str] = {}
        #: The slot of each cell that is an answer, and the limits on where its rivals may stand.
        self.used: dict[int, int] = {}
        self.before: dict[int, int] = {}
        self.after: dict[int, int] = {}
        self.dropped = {i for i, text in enumerate(self.gists) if not text or text in counts}
        self.result = Rebuilt(template)

    def _from(self, slot: int | None) -> list[int]:
        return [index for index, origin in enumerate(self.origin) if origin == slot and slot is not None]

    def _is_code(self, index: int) -> bool:
        """An answer counts even if its cell was turned into Markdown."""
        origin = self.origin[index]
        return self.cells[index].is_code or (origin in self.answer_slots and self.ours[origin].is_code)

    def choose_code(self, slot: int) -> None:
        name = self.ours[slot].names[0].removeprefix(ANSWER_CELL_PREFIX)
        test = self.by_name.get(TEST_CELL_PREFIX + name)
        written = [index for index in range(len(self.cells)) if index not in self.dropped]
        marked = [index for index in written if self.origin[index] == slot]
        defining = [index for index in written if _defines(self.cells[index].text, name)]
        rivals = [index for index in defining if self._is_code(index)] or marked[-1:]
        # With its metadata gone too, an answer that was turned into Markdown is known by its text alone.
        if not rivals and not self._from(slot):
            rivals = [index for index in defining if "```" not in self.cells[index].text]
        self.result.found += bool(rivals or self._from(slot))
        if not rivals:
            return
        checked_at = max(self._from(test), default=-1)
        above = [index for index in rivals if index < checked_at]
        chosen = (above or [index for index in rivals if index in marked] or rivals)[-1]
        self.answers[slot] = self.cells[chosen].text
        self.used.setdefault(chosen, slot)
        if self.origin[chosen] != slot and not marked and self._from(slot):
            # Their new cell may lean on what the blank one gives.
            self.before[given := self._from(slot)[0]] = slot
            self.dropped.discard(given)
        others = [index for index in rivals if self.gists[index] != self.gists[chosen]]
        self.dropped |= set(rivals) - set(others) - {chosen}
        for index in others:
            if index < chosen:
                self.before[index] = min(slot, self.before.get(index, slot))
            else:
                self.after[index] = max(slot if test is None else test, self.after.get(index, 0))
        if others:
            numbers = ", ".join(str(index + 1) for index in sorted([*others, chosen]))
            why = (
                "the last above its check" if above else "the answer cell" if chosen in marked else "the last"
            )
            self.result.notes.append(
                f"Cells {numbers} give different versions of `{name}`. Cell {chosen + 1}, {why}, is the one graded."
            )

    def choose_prose(self, slot: int) -> None:
        """A person grades this, so every version is kept, and so are new cells right beside it."""
        marked = self._from(slot)
        beside: set[int] = set()
        for step, neighbour in ((1, slot - 1), (1, slot), (-1, slot + 1)):
            for index in self._from(neighbour)[-1:]:
                while 0 <= (index := index + step) < len(self.cells) and self.origin[index] is None:
                    beside.add(index)
        prose = {index for index in beside if not self.cells[index].is_code}
        if not marked and not prose:
            prose = beside
        parts = sorted({*marked, *prose} - self.dropped - self.used.keys())
        if parts:
            versions = dict.fromkeys(self.cells[index].text.strip() for index in parts)
            self.answers[slot] = self.prose("\n\n".join(versions))
            self.used |= dict.fromkeys(parts, slot)
            if len(versions) > 1:
                numbers = ", ".join(str(index + 1) for index in parts)
                self.result.notes.append(f"The written answer is joined from cells {numbers}.")

    def own_cells(self) -> list[tuple[float, NotebookNode]]:
        """Each follows the cell of ours that it followed, but never the answer that it came before."""
        slots = [self.used.get(index, origin) for index, origin in enumerate(self.origin)]
        placed, previous = [], -1
        for index, cell in enumerate(self.cells):
            is_rival = index in self.before or index in self.after
            if (slot := slots[index]) is not None and (index in self.used or slot not in self.answers):
                previous = slot
            if index in self.used or index in self.dropped:
                continue
            following = min((later for later in self.used if later > index), default=None)
            place = previous + 0.5
            if following is not None and not is_rival:
                place = min(place, self.used[following] - 0.5)
            place = max(
                min(place, self.before.get(index, len(self.ours) + 1) - 0.5), self.after.get(index, -1) + 0.5
            )
            new = (
                v4.new_code_cell(cell.text)
                if self._is_code(index)
                else v4.new_markdown_cell(self.prose(cell.text))
            )
            new.id = f"student-{index + 1}"
            placed.append((place, new))
        return placed

    def build(self) -> Rebuilt:
        for slot in sorted(self.answer_slots, key=lambda slot: not self.ours[slot].is_code):
            (self.choose_code if self.ours[slot].is_code else self.choose_prose)(slot)
        notebook = NotebookNode(self.template, metadata=copy.deepcopy(self.template.metadata))
        notebook.cells = [NotebookNode(cell) for cell in self.template.cells]
        for slot, answer in self.answers.items():
            notebook.cells[slot].source = answer
        placed = sorted([*enumerate(notebook.cells), *self.own_cells()], key=lambda pair: pair[0])
        notebook.cells = [cell for _, cell in placed]
        self.result.notebook, self.result.answered = notebook, len(self.answers)
        theirs = {name for cell in self.cells for name in cell.names if name.startswith(ANSWER_CELL_PREFIX)}
        self.result.foreign = [
            name.removeprefix(ANSWER_CELL_PREFIX) for name in sorted(theirs - self.by_name.keys())
        ]
        return self.result


def rebuild(template: NotebookNode, cells: list[Cell], *, prose: Callable[[str], str] = as_text) -> Rebuilt:
    """`prose` is applied to the student's Markdown. The cells share their metadata with the template's."""
    return _Rebuilder(template, cells, prose).build()
