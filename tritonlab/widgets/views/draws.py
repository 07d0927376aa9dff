"""The picture of a recording's random numbers: which seed and counter each lane gave to Philox."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tritonlab.runtime import philox
from tritonlab.runtime.recording import Recording, Remark
from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Control, Explorer, Slider, counter
from tritonlab.widgets.views.ownership import ALL, sources_html

_COLUMNS, _STRIPS_A_PAGE = 16, 10
_LEFT, _WIDTH, _HEIGHT, _GAP = 52, 44, 24, 6
_MEANINGS: dict[State, str] = {"masked": "drawn, but never used", "twice": "the same number as another draw"}


def _number_the_distinct(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each row, equal where the rows are."""
    order = np.lexsort(columns)
    changes = np.any([np.diff(column[order]) != 0 for column in columns], axis=0)
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = np.cumsum(changes)
    return numbers


def _fitted(text: str) -> str:
    return text if len(text) <= 7 else f"…{text[-5:]}"


class DrawsPicture:
    """A draw is one lane of one call of Philox. They are numbered through the whole recording."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.calls = [
            (index, call) for index, launch in enumerate(recording.launches) for call in launch.draws
        ]
        calls = [call for _, call in self.calls]
        sizes = [call.seed.size for call in calls]
        self.starts = np.cumsum([0, *sizes])
        self.seeds = np.concatenate([call.seed.ravel() for call in calls])
        self.counters = np.concatenate([call.counter.reshape(4, -1) for call in calls], axis=1)
        rounds = np.repeat([call.rounds for call in calls], sizes)
        self.pairs = _number_the_distinct([self.seeds, *self.counters, rounds])
        self.traced = all(call.used is not None for call in calls)
        #: By word and draw. With no trace nothing is known to be used, so nothing counts as a repeat.
        self.used = np.zeros(self.counters.shape, bool)
        if self.traced:
            self.used = np.concatenate([np.asarray(call.used).reshape(4, -1) for call in calls], axis=1)
        self.repeated = np.stack([
            used & (np.bincount(self.pairs[used], minlength=len(used))[self.pairs] > 1) for used in self.used
        ])  # fmt: skip
        self.counts, self.repeat = self._counts(), self._repeat()
        self.summary = self._summary()

    def strips(self, launch: int, program: int) -> list[tuple[int, int]]:
        """Each row of the picture, as a call and its first lane."""
        return [
            (number, lane)
            for number, (index, call) in enumerate(self.calls)
            if index == launch and program in (ALL, call.program)
            for lane in range(0, call.seed.size, _COLUMNS)
        ]

    def _place(self, draw: int) -> str:
        number = int(np.searchsorted(self.starts, draw, side="right")) - 1
        index, call = self.calls[number]
        lane = tuple(map(int, np.unravel_index(draw - self.starts[number], call.seed.shape)))
        launch = f"launch {index + 1}, " if len(self.recording.launches) > 1 else ""
        program = self.recording.launches[index].program_name(call.program)
        return f"{launch}program {program}, lane {lane[0] if len(lane) == 1 else lane}, line {call.site.line}"

    def _counter(self, draw: int) -> str:
        low, high, *rest = self.counters[:, draw].tolist()
        return ",".join(map(str, (low, high, *rest))) if any(rest) else str(high << 32 | low)

    def _twins(self, draw: int) -> np.ndarray:
        """The other draws that use one of the words that this one uses."""
        same = np.flatnonzero(self.pairs == self.pairs[draw])
        return same[(self.used[:, same] & self.used[:, [draw]]).any(axis=0) & (same != draw)]

    def _counts(self) -> tuple[str, str]:
        draws = len(self.pairs)
        lead = f"{count(draws, 'draw')} from {count(len(np.unique(self.seeds)), 'seed')}."
        if not self.traced:
            why = "is too large to follow" if self.recording.finished else "stopped too soon to follow"
            text = (
                f"They have {count(int(self.pairs.max()) + 1, 'different (seed, counter) pair')}. The run {why} "
                "each number to the result, so unused draws and repeats are not marked."
            )
            return lead, text + " Try a smaller input." * self.recording.finished
        unused = int((~self.used.any(axis=0)).sum())
        return (
            lead,
            f"Unused draws: {unused:,}. Words that reach the result: {self.used.sum():,} of {4 * draws:,}.",
        )

    def _repeat(self) -> Remark | None:
        if not (repeated := np.flatnonzero(self.repeated.any(axis=0))).size:
            return None
        first = int(repeated[0])
        example = (
            f"Seed {self.seeds[first]} with counter {self._counter(first)} is drawn by {self._place(first)}, "
            f"and again by {self._place(int(self._twins(first)[0]))}. Those two get the same number."
        )
        site = self.calls[int(np.searchsorted(self.starts, first, side="right")) - 1][1].site
        return Remark(f"{count(repeated.size, 'draw')} share their numbers", example, site)

    def _summary(self) -> str:
        lead, text = self.counts
        if not self.traced:
            return markup.note(lead, text, "warn")
        repeat = self.repeat or Remark("No number is used twice", "", None)
        verdict = markup.paragraph(repeat.explanation, lead=f"{repeat.title}.")
        return markup.box(markup.paragraph(text, lead=lead) + verdict, "bad" if self.repeat else "good")

    def _tip(self, draw: int, uniforms: np.ndarray) -> str:
        lines = [self._place(draw), f"seed {self.seeds[draw]}, counter {self._counter(draw)}"]
        for word, uniform in enumerate(uniforms):
            fate = "repeated" if self.repeated[word, draw] else "used" if self.used[word, draw] else "unused"
            lines.append(f"word {word}: {uniform:.6f}" + (f"  {fate}" if self.traced else ""))
        if self.repeated[:, draw].any():
            twins = self._twins(draw)
            more = f" and {len(twins) - 1:,} more" if len(twins) > 1 else ""
            lines.append(f"also drawn by {self._place(int(twins[0]))}{more}")
        return "\n".join(lines)

    def _heading(self, number: int) -> str:
        index, call = self.calls[number]
        low, high = call.seed.min(), call.seed.max()
        seeds = f"seed {low}" if low == high else f"seeds {low} to {high}"
        block = f" · a block of {' × '.join(map(str, call.seed.shape))}" if call.seed.ndim > 1 else ""
        program = self.recording.launches[index].program_name(call.program)
        return f"program {program} · line {call.site.line} · {seeds}{block}"

    def _draw_strip(self, canvas: Canvas, y: float, number: int, first: int, label: str) -> None:
        call, start = self.calls[number][1], int(self.starts[number]) + first
        draws = np.arange(start, min(start + _COLUMNS, self.starts[number + 1]))
        uniforms = philox.to_uniform(philox.philox(self.seeds[draws], self.counters[:, draws], call.rounds))
        canvas.label(_LEFT - 6, y + _HEIGHT / 2, f"{first:,} →" if first else "lanes", "end")
        # A gap sets each row of a narrow 2-D block apart.
        row = call.seed.shape[-1] if call.seed.ndim > 1 and call.seed.shape[-1] > 1 else _COLUMNS
        for column, draw in enumerate(draws.tolist()):
            used, x = self.used[:, draw], _LEFT + column * _WIDTH + column // row * _GAP
            is_idle = self.traced and not used.any()
            state: State = "twice" if self.repeated[:, draw].any() else "masked" if is_idle else ""
            texts = {
                "counter": self._counter(draw),
                "seed": str(self.seeds[draw]),
                "uniform": f"{uniforms[used.argmax(), column]:.3f}",
            }
            canvas.cell(
                x, y, _WIDTH, _HEIGHT, _fitted(texts[label]), colour=call.program, state=state,
                tip=self._tip(draw, uniforms[:, column]), link=f"pair {self.pairs[draw]}" if state == "twice" else "",
            )  # fmt: skip
            for word in range(4 if self.traced else 0):
                canvas.dot(x + 10 + 8 * word, y + _HEIGHT + 4, radius=2.6 if used[word] else 0.8)

    def draw(self, launch: int, strips: Sequence[tuple[int, int]], label: str) -> str:
        shown = self.recording.launches[launch]
        canvas, y = Canvas("each lane's draw"), 0
        for row, (number, first) in enumerate(strips):
            if row == 0 or first == 0:
                canvas.text(_LEFT, y + 13, self._heading(number), style="soft")
                y += 22
            self._draw_strip(canvas, y, number, first, label)
            y += _HEIGHT + 11
        caption = f"`{shown.kernel}` on the grid {shown.grid}: each lane's {label}."
        if self.traced:
            caption += " The dots are its four words, large if they reach the result."
        sources = sources_html(shown, self.calls[strips[0][0]][1].site)
        return (
            self.summary
            + canvas.figure(caption)
            + legend(canvas.states, meanings=_MEANINGS)
            + markup.aside(sources)
        )


def draws_view(picture: DrawsPicture) -> Explorer:
    """Needs at least one draw. Repeats are looked for across all the launches."""
    launches = picture.recording.launches
    strips = functools.cache(picture.strips)
    drawing = [index for index, launch in enumerate(launches) if launch.draws]

    def programs(values: dict[str, Any]) -> Slider:
        launch = launches[values.get("launch", drawing[0])]
        drew = sorted({call.program for call in launch.draws})
        return Slider("program", [ALL, *drew], text=lambda p: "all" if p == ALL else launch.program_name(p))

    def pages(values: dict[str, Any]) -> Slider:
        total = -(-len(strips(values.get("launch", drawing[0]), values["program"])) // _STRIPS_A_PAGE)
        return counter("page", total)

    def draw(program: int, label: str, page: int = 0, launch: int = drawing[0]) -> str:
        first = page * _STRIPS_A_PAGE
        return picture.draw(launch, strips(launch, program)[first : first + _STRIPS_A_PAGE], label)

    controls: dict[str, Control] = {}
    if len(drawing) > 1:
        controls["launch"] = Slider("launch", drawing, text=lambda i: f"{i + 1} of {len(launches)}")
    controls["program"] = programs
    if any(len(strips(index, ALL)) > _STRIPS_A_PAGE for index in drawing):
        controls["page"] = pages
    controls["label"] = Buttons("show", ("counter", "seed", "uniform"))
    return Explorer(draw, intro="", **controls)
