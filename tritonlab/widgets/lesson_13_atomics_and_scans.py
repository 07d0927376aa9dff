"""Lesson 13's widgets: two programs that update one total, a scan in a block, and a scan across programs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tritonlab.units import count
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Marks, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, counter, stepper
from tritonlab.widgets.kit.grid import Grid

_COLLISIONS = recorded.load("collisions")
START, AMOUNTS = _COLLISIONS["start"], _COLLISIONS["amounts"]
PLAIN, ATOMIC = _COLLISIONS["runs"]
DIGITS = (3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3)
_CORNER, _HEIGHT = (104, 18), 26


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


def _timeline(events: list[Event], step: int) -> Grid:
    grid = Grid("two programs and the total, turn by turn", (108, _HEIGHT), _CORNER, gap=(16, 36))
    grid.name_rows(("program 0", "the total", "program 1"), "soft")
    grid.name_columns(["at first", *(f"step {column + 1}" for column in range(len(events)))])
    grid.put(1, 0, str(START))
    for column, event in enumerate(events, 1):
        x, row = grid.x(column), 2 * event.program
        grid.line([(x - 70, grid.y(1)), (x - 54, grid.y(1))], style="faint dashed")
        if column > step:
            grid.put(1, column, faint=True)
            grid.put(row, column, event.operation, faint=True)
            continue
        state: State = "wrong" if event.is_stale else ""
        writer = None if event.operation == "load" or state else event.program
        grid.put(1, column, str(event.after), colour=writer, state=state, tip=event.story)
        grid.put(row, column, event.label, colour=event.program, tip=event.story, focus=column == step)
        edge = (1 - row) * _HEIGHT / 2
        own, shared = grid.y(row) + edge, grid.y(1) - edge
        arrows = {"load": [(0, shared, own)], "store": [(0, own, shared)]}
        for shift, tail, head in arrows.get(event.operation, [(-8, shared, own), (8, own, shared)]):
            grid.line([(x + shift, tail), (x + shift, head)], colour=event.program, arrow=True)
    return grid


def _collision_note(update: str, events: list[Event], step: int) -> str:
    last, wanted = events[-1], START + sum(AMOUNTS)
    if step == 0:
        text = f"With {AMOUNTS[0]} and {AMOUNTS[1]} added it should be {wanted}."
        return markup.note(f"The total is {START}.", text)
    if step < len(events):
        return markup.note(f"Step {step}.", events[step - 1].story)
    if last.after != wanted:
        loss = f"Program {1 - last.program}'s {wanted - last.after} is lost."
        return markup.note(f"The total ends at {last.after}, not {wanted}.", f"{last.story} {loss}", "bad")
    lead = f"The total ends at {wanted}."
    if update == ATOMIC:
        return markup.note(lead, f"{last.story} No order can lose an update.", "good")
    return markup.note(lead, f"{last.story} That was luck: they did not overlap.", "warn")


def draw_collision(update: str, order: int, step: int) -> str:
    events = events_of(update, order)
    grid = _timeline(events, step)
    caption = f"Program 0 adds {AMOUNTS[0]}, and program 1 adds {AMOUNTS[1]}. Time runs to the right."
    key = legend(
        grid.states, colours=["program 0", "program 1"], meanings={"wrong": "an update is overwritten"}
    )
    return _collision_note(update, events, step) + grid.figure(caption) + key


def collision_widget() -> Explorer:
    return Explorer(
        draw_collision,
        update=Buttons("update", (PLAIN, ATOMIC)),
        order=lambda v: counter("order", len(_COLLISIONS["runs"][v["update"]])),
        step=lambda v: stepper("step", len(events_of(v["update"], v["order"]))),
    )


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
    levels, pitch = doubling_levels(DIGITS[:block]), min(64, 736 // block)
    width = min(44, pitch - 6)
    grid = Grid("a scan, step by step", (width, _HEIGHT), _CORNER, gap=(pitch - width, 36))
    grid.name_columns(range(block), "lane")
    grid.name_rows(
        (f"step {depth}" if depth else "loaded" for depth in range(len(levels))), "soft", current=step
    )
    for (depth, index), value in np.ndenumerate(levels):
        if depth > step:
            grid.put(depth, index, faint=True)
            continue
        # Whether this value is part of the followed lane's, at the current step.
        followed = _first_lane(lane, step) <= index <= lane and (lane - index) % 2**depth == 0
        for source in (index, index - 2 ** (depth - 1)) if depth else ():
            if source >= 0:
                grid.join(depth, source, index, style="thick" if followed else "faint")
        first = _first_lane(index, depth)
        tip = f"the sum of lanes {first} to {index}"
        grid.put(depth, index, str(value), colour=0 if first else 1, tip=tip, focus=followed)
    first = _first_lane(lane, step)
    working = " + ".join(map(str, DIGITS[first : lane + 1])) + f" = {levels[step][lane]}" * (first < lane)
    action = f"Each lane adds the value {count(2 ** (step - 1), 'lane')} to its left." if step else "Loaded."
    additions = sum(block - 2**depth for depth in range(step))
    done = f"{2**step} of {block} lanes finished after {count(additions, 'addition')}"
    return (
        markup.note(action, f"Lane {lane} holds {working}.", "good" if 2**step == block else "")
        + grid.figure(f"An inclusive scan, with {done}")
        + legend(colours=["not finished", "finished: the sum of every lane up to its own"])
    )


def doubling_widget() -> Explorer:
    return Explorer(
        draw_doubling,
        block=Slider("BLOCK_SIZE", (4, 8, 16), 8),
        step=lambda v: stepper("step", v["block"].bit_length() - 1),
        lane=lambda v: Slider("follow lane", range(v["block"]), v["block"] - 2),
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
    grid = Grid("the stages of a scan over four programs", (42, _HEIGHT), _CORNER, gap=(0, 38))
    grid.name_rows(("x", "totals", "carries", "result"), "soft", current=step)
    middles = [program * (_BLOCK + 0.5) + (_BLOCK - 1) / 2 for program in range(len(blocks))]
    for program, (block, middle, carry) in enumerate(zip(blocks, middles, carries, strict=True)):
        columns = [middle - (_BLOCK - 1) / 2 + lane for lane in range(_BLOCK)]
        place = ("1st", "2nd", "3rd", "4th")[arrival.index(program)]
        grid.label(grid.x(middle), 8, f"program {program}, arrives {place}")
        marks: Marks = {"colour": program}
        if carry != right[program]:
            marks = {"state": "wrong", "tip": f"should be {right[program]}"}
        for column, value in itertools.zip_longest(columns, block):
            grid.put(0, column, str(value or 0), colour=program, state="" if value else "masked")
        for column, scanned in zip(columns, itertools.accumulate(block), strict=False):
            if step >= 1:
                grid.join(1, column, middle, colour=program)
            if step < 3:
                grid.put(3, column, faint=True)
                continue
            grid.join(3, middle, column, colour=program)
            tip = f"carry {carry} + {scanned} within the block"
            grid.put(3, column, str(carry + scanned), **(marks | {"tip": tip}))
            grid.label(grid.x(column), grid.y(3) + 23, f"{carry}+{scanned}")
        for earlier in order[: order.index(program)] if step >= 2 else ():
            grid.join(2, middles[earlier], middle, colour=earlier)
        grid.put(
            1, middle, str(totals[program]) if step else "", colour=program if step else None, faint=not step
        )
        if step >= 2:
            grid.put(2, middle, str(carry), **marks)
        else:
            grid.put(2, middle, faint=True)
    caption = f"{_LENGTH} values in blocks of {_BLOCK}."
    if step == 3:
        caption += " Under each result is its carry + the scan within its block."
    return _stage_note(method, step, carries, right) + grid.figure(caption) + legend(grid.states)


def _stage_note(method: str, step: int, carries: list[int], right: list[int]) -> str:
    if step == 0:
        return markup.note("Each program has a block.", "None can see another's.")
    lead = _STAGES[method][step - 1]
    if step < 3:
        return markup.note(lead)
    if method == SCANNED:
        return markup.note(lead, "Right in any order of arrival.", "good")
    counter = f"The counter ends at {sum(DIGITS[:_LENGTH])}."
    if carries == right:
        return markup.note(lead, f"Right, but only because the programs arrived in order. {counter}", "warn")
    return markup.note(lead, f"The carries are {carries}, and should be {right}. {counter}", "bad")


def stages_widget() -> Explorer:
    return Explorer(
        draw_stages,
        method=Buttons("carries from", tuple(_STAGES)),
        arrival=Buttons("arrival", ARRIVALS, text=lambda order: " ".join(map(str, order))),
        step=stepper("step", 3),
    )
