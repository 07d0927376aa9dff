"""Lesson 13's widgets: two programs that update one total, a scan in a block, and a scan across programs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tritonlab.checking.wording import count
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

_COLLISIONS = recorded.load("collisions")
START, AMOUNTS = _COLLISIONS["start"], _COLLISIONS["amounts"]
PLAIN, ATOMIC = _COLLISIONS["runs"]
DIGITS = (3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3)
_LEFT, _HEIGHT = 104, 26


def _steps(last: int, *, start: int) -> Slider:
    return Slider("step", range(last + 1), start, text=lambda step: f"{step} of {last}")


def _name_row(canvas: Canvas, y: float, name: str, *, current: bool = False) -> None:
    canvas.text(_LEFT - 10, y + _HEIGHT / 2, name, anchor="end", style="bold" if current else "soft")


def _note(lead: str, text: str, tone: markup.Tone = "") -> str:
    return markup.box(markup.paragraph(text, lead=lead), tone)


@dataclass(frozen=True)
class Event:
    program: int
    operation: str
    #: The total before and after this turn.
    before: int
    after: int

    @property
    def seen(self) -> int:
        """The total that this turn's program works from."""
        return self.before if self.operation == "load" else self.after - AMOUNTS[self.program]

    @property
    def is_stale(self) -> bool:
        return self.seen != self.before

    @property
    def label(self) -> str:
        addition = f"{self.seen} + {AMOUNTS[self.program]}"
        labels = {"load": f"load {self.seen}", "store": f"store {addition}", "atomic": f"atomic {addition}"}
        return labels[self.operation]

    @property
    def story(self) -> str:
        if self.operation == "load":
            return f"Program {self.program} copies {self.seen} into its register."
        if self.operation == "atomic":
            return f"Program {self.program} finds {self.seen} and leaves {self.after}, in one turn."
        stale = f", though the total has since become {self.before}" * self.is_stale
        return f"Program {self.program} stores {self.after}, from the {self.seen} that it loaded{stale}."


def events_of(update: str, order: int) -> list[Event]:
    turns = _COLLISIONS["runs"][update][order]
    befores = [START, *(after for _, _, after in turns)]
    return [
        Event(program, op, before, after)
        for (program, op, after), before in zip(turns, befores, strict=False)
    ]


def _timeline(events: list[Event], step: int) -> Canvas:
    canvas, pitch, width = Canvas("two programs and the total, turn by turn", height=172), 124, 108
    tops, middle = (20, 144), 82
    for program, y in enumerate(tops):
        _name_row(canvas, y, f"program {program}")
    _name_row(canvas, middle, "the total")
    canvas.text(_LEFT + 24, 8, "at first", anchor="middle", style="soft small")
    canvas.cell(_LEFT, middle, 48, _HEIGHT, str(START))
    for index, event in enumerate(events):
        x, y, now = _LEFT + (index + 1) * pitch, tops[event.program], index + 1 == step
        canvas.text(
            x + 24, 8, f"step {index + 1}", anchor="middle", style="bold small" if now else "soft small"
        )
        canvas.line([(x - pitch + 48, middle + _HEIGHT / 2), (x, middle + _HEIGHT / 2)], style="faint dashed")
        if index >= step:
            canvas.cell(x, middle, 48, _HEIGHT, faint=True)
            canvas.cell(x + 24 - width / 2, y, width, _HEIGHT, event.operation, faint=True)
            continue
        state: State = "wrong" if event.is_stale else ""
        writer = None if event.operation == "load" or state else event.program
        canvas.cell(x, middle, 48, _HEIGHT, str(event.after), colour=writer, state=state, tip=event.story)
        canvas.cell(
            x + 24 - width / 2,
            y,
            width,
            _HEIGHT,
            event.label,
            colour=event.program,
            tip=event.story,
            focus=now,
        )
        own, shared = (y + _HEIGHT, middle) if event.program == 0 else (y, middle + _HEIGHT)
        arrows = {"load": [(24, shared, own)], "store": [(24, own, shared)]}
        for shift, tail, head in arrows.get(event.operation, [(16, shared, own), (32, own, shared)]):
            canvas.line([(x + shift, tail), (x + shift, head)], colour=event.program, arrow=True)
    return canvas


def draw_collision(update: str, order: int, step: int) -> str:
    events, wanted = events_of(update, order), START + sum(AMOUNTS)
    if step == 0:
        heading = _note(
            f"The total is {START}.", f"With {AMOUNTS[0]} and {AMOUNTS[1]} added it should be {wanted}."
        )
    elif step < len(events):
        heading = _note(f"Step {step}.", events[step - 1].story)
    elif (last := events[-1]).after == wanted:
        tone: markup.Tone = "good" if update == ATOMIC else "warn"
        reason = (
            "No order can lose an update." if update == ATOMIC else "That was luck: they did not overlap."
        )
        heading = _note(f"The total ends at {wanted}.", f"{last.story} {reason}", tone)
    else:
        loss = f"Program {1 - last.program}'s {wanted - last.after} is lost."
        heading = _note(f"The total ends at {last.after}, not {wanted}.", f"{last.story} {loss}", "bad")
    caption = f"Program 0 adds {AMOUNTS[0]}, and program 1 adds {AMOUNTS[1]}. Time runs to the right."
    stale: list[State] = ["wrong"] if any(event.is_stale for event in events[:step]) else []
    key = legend(stale, colours=["program 0", "program 1"], meanings={"wrong": "an update is overwritten"})
    return heading + markup.figure(caption, _timeline(events, step).svg()) + key


def collision_widget() -> Explorer:
    def orders(values: dict[str, Any]) -> Slider:
        total = len(_COLLISIONS["runs"][values["update"]])
        return Slider("order", range(total), text=lambda order: f"{order + 1} of {total}")

    def steps(values: dict[str, Any]) -> Slider:
        last = len(events_of(values["update"], values["order"]))
        return _steps(last, start=last)

    return Explorer(draw_collision, update=Buttons("update", (PLAIN, ATOMIC)), order=orders, step=steps)


def doubling_levels(values: Sequence[int]) -> list[list[int]]:
    """The block after each step of a scan in which every lane looks twice as far left as before."""
    levels, reach = [list(values)], 1
    while reach < len(values):
        levels.append([v + (levels[-1][i - reach] if i >= reach else 0) for i, v in enumerate(levels[-1])])
        reach *= 2
    return levels


def _first_lane(lane: int, depth: int) -> int:
    """The leftmost of the inputs that `lane` has summed after `depth` steps."""
    return max(0, lane + 1 - 2**depth)


def draw_doubling(block: int, step: int, lane: int) -> str:
    levels, pitch, level_height = doubling_levels(DIGITS[:block]), min(64, 736 // block), 62
    canvas, width = Canvas("a scan, step by step"), min(44, pitch - 6)

    def feeds(depth: int, index: int) -> bool:
        """Whether this value is part of the followed lane's, at the current step."""
        return _first_lane(lane, step) <= index <= lane and (lane - index) % 2**depth == 0

    canvas.text(_LEFT - 10, 8, "lane", anchor="end", style="soft small")
    for depth, level in enumerate(levels):
        y = 16 + depth * level_height
        _name_row(canvas, y, f"step {depth}" if depth else "loaded", current=depth == step)
        for index, value in enumerate(level):
            x = _LEFT + (index + 0.5) * pitch
            if depth == 0:
                canvas.text(x, 8, str(index), anchor="middle", style="soft small")
            if depth > step:
                canvas.cell(x - width / 2, y, width, _HEIGHT, faint=True)
                continue
            followed = feeds(depth, index)
            for source in (index, index - 2 ** (depth - 1)) if depth else ():
                if source >= 0:
                    start = (_LEFT + (source + 0.5) * pitch, y - level_height + _HEIGHT)
                    canvas.line([start, (x, y)], style="thick" if followed else "faint")
            first = _first_lane(index, depth)
            canvas.cell(
                x - width / 2, y, width, _HEIGHT, str(value), colour=0 if first else 1,
                tip=f"the sum of lanes {first} to {index}", focus=followed,
            )  # fmt: skip
    first = _first_lane(lane, step)
    working = " + ".join(map(str, DIGITS[first : lane + 1])) + f" = {levels[step][lane]}" * (first < lane)
    action = f"Each lane adds the value {count(2 ** (step - 1), 'lane')} to its left." if step else "Loaded."
    additions = sum(block - 2**depth for depth in range(step))
    done = f"{2**step} of {block} lanes finished after {count(additions, 'addition')}"
    return (
        _note(action, f"Lane {lane} holds {working}.", "good" if 2**step == block else "")
        + markup.figure(f"An inclusive scan, with {done}", canvas.svg())
        + legend(colours=["not finished", "finished: the sum of every lane up to its own"])
    )


def doubling_widget() -> Explorer:
    def steps(values: dict[str, Any]) -> Slider:
        last = values["block"].bit_length() - 1
        return _steps(last, start=last)

    return Explorer(
        draw_doubling,
        block=Slider("BLOCK_SIZE", (4, 8, 16), 8),
        step=steps,
        lane=lambda values: Slider("follow lane", range(values["block"]), values["block"] - 2),
    )


SCANNED, RETURNED = "a scan of the totals", "what an atomic returns"
_BLOCK, _LENGTH = 4, 14
#: The orders in which the four programs may get to memory.
ARRIVALS = ((0, 1, 2, 3), (0, 2, 1, 3), (2, 0, 3, 1), (3, 2, 1, 0))
_STAGES = {
    SCANNED: (
        "Launch 1: each program sums its block, and stores the total in scratch.",
        "Launch 2: one program scans the totals. A block's carry is the sum of the totals before it.",
        "Launch 3: each program scans its block, and adds its carry.",
    ),
    RETURNED: (
        "Each program sums its block.",
        "Each adds its total to one counter, and takes the counter's old value as its carry.",
        "Each program scans its block, and adds the old value that its atomic returned.",
    ),
}


def carries_of(totals: Sequence[int], order: Sequence[int]) -> list[int]:
    """For each program, the sum of the totals that come before its own in `order`."""
    return [sum(totals[p] for p in order[: order.index(program)]) for program in range(len(totals))]


def draw_stages(method: str, arrival: tuple[int, ...], step: int) -> str:
    blocks = [DIGITS[start : min(start + _BLOCK, _LENGTH)] for start in range(0, _LENGTH, _BLOCK)]
    totals = list(map(sum, blocks))
    order = ARRIVALS[0] if method == SCANNED else arrival
    right, carries = carries_of(totals, ARRIVALS[0]), carries_of(totals, order)
    width, rows = 42, [20 + depth * 64 for depth in range(4)]
    working = rows[3] + _HEIGHT + 10
    canvas = Canvas("the stages of a scan over four programs", height=working + 10)
    for depth, name in enumerate(("x", "totals", "carries", "result")):
        _name_row(canvas, rows[depth], name, current=depth == step)

    def centre(program: int) -> float:
        return _LEFT + program * (_BLOCK * width + 20) + _BLOCK * width / 2

    for program, block in enumerate(blocks):
        x, left = centre(program), centre(program) - _BLOCK * width / 2
        place = ("1st", "2nd", "3rd", "4th")[arrival.index(program)]
        canvas.text(x, 8, f"program {program}, arrives {place}", anchor="middle", style="soft small")
        state: State = "" if carries[program] == right[program] else "wrong"
        for lane in range(_BLOCK):
            real = lane < len(block)
            canvas.cell(
                left + lane * width, rows[0], width, _HEIGHT, str(block[lane]) if real else "0",
                colour=program, state="" if real else "masked",
            )  # fmt: skip
        for lane, scanned in enumerate(itertools.accumulate(block)):
            corner, middle = left + lane * width, left + (lane + 0.5) * width
            if step >= 1:
                canvas.line([(middle, rows[0] + _HEIGHT), (x, rows[1])], colour=program)
            if step < 3:
                canvas.cell(corner, rows[3], width, _HEIGHT, faint=True)
                continue
            canvas.line([(x, rows[2] + _HEIGHT), (middle, rows[3])], colour=program)
            canvas.cell(
                corner, rows[3], width, _HEIGHT, str(carries[program] + scanned), state=state,
                colour=None if state else program, tip=f"carry {carries[program]} + {scanned} within the block",
            )  # fmt: skip
            canvas.text(middle, working, f"{carries[program]}+{scanned}", anchor="middle", style="soft small")
        for earlier in order[: order.index(program)] if step >= 2 else ():
            canvas.line([(centre(earlier), rows[1] + _HEIGHT), (x, rows[2])], colour=earlier)
        for depth, value, mark in ((1, totals[program], ""), (2, carries[program], state)):
            if depth > step:
                canvas.cell(x - width / 2, rows[depth], width, _HEIGHT, faint=True)
                continue
            wrong = bool(mark)
            canvas.cell(
                x - width / 2, rows[depth], width, _HEIGHT, str(value), colour=None if wrong else program,
                state="wrong" if wrong else "", tip=f"should be {right[program]}" * wrong,
            )  # fmt: skip
    states: list[State] = ["masked", "wrong"] if step >= 2 and carries != right else ["masked"]
    caption = f"{_LENGTH} values in blocks of {_BLOCK}."
    if step == 3:
        caption += " Under each result is its carry + the scan within its block."
    return _stage_note(method, step, carries, right) + markup.figure(caption, canvas.svg()) + legend(states)


def _stage_note(method: str, step: int, carries: list[int], right: list[int]) -> str:
    if step == 0:
        return _note("Each program has a block.", "None can see another's.")
    lead = _STAGES[method][step - 1]
    if step < 3:
        return _note(lead, "")
    if method == SCANNED:
        return _note(lead, "Right in any order of arrival.", "good")
    counter = f"The counter ends at {sum(DIGITS[:_LENGTH])}."
    if carries == right:
        return _note(lead, f"Right, but only because the programs arrived in order. {counter}", "warn")
    return _note(lead, f"The carries are {carries}, and should be {right}. {counter}", "bad")


def stages_widget() -> Explorer:
    return Explorer(
        draw_stages,
        method=Buttons("carries from", tuple(_STAGES)),
        arrival=Buttons("arrival", ARRIVALS, text=lambda order: " ".join(map(str, order))),
        step=_steps(3, start=3),
    )
