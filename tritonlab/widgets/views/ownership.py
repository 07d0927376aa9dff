"""The picture of any recording: who owns what, a program and a line at a time."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tritonlab.runtime.recording import WARP_SIZE, Access, Launch, Recording, Site
from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Control, Explorer, Slider, counter
from tritonlab.widgets.views.tensor_map import CELL_HEIGHT, PickOf, Selection, TensorMap, lane_tip, value_noun

ALL = -1
_LANE_WIDTH, _LANE_COLUMNS, _LANE_ROWS = 46, 16, 8
_THREAD_HEIGHT = 12


class LaunchPicture:
    def __init__(
        self,
        recording: Recording,
        launch: Launch,
        results: Sequence[torch.Tensor] = (),
        pick_of: PickOf | None = None,
    ) -> None:
        self.launch = launch
        self.maps = [TensorMap(recording, launch, pointer, results, pick_of) for pointer in launch.views]
        #: Each program's accesses in order, as indices.
        self.steps: dict[int, list[int]] = defaultdict(list)
        for index, access in enumerate(launch.accesses):
            self.steps[access.program].append(index)

    def steps_of(self, program: int) -> int:
        return max(map(len, self.steps.values()), default=0) if program == ALL else len(self.steps[program])

    def draw(
        self, program: int = ALL, step: int = ALL, label: str = "program", *, source: bool = True
    ) -> str:
        """With one step of all programs, each program is shown as far as that step."""
        if self.launch.programs == 1 and step != ALL:
            program = 0
        runs = list(self.steps.values()) if program == ALL else [self.steps[program]]
        shown = [index for run in runs for index in (run if step == ALL else run[: step + 1])]
        current = None if step == ALL else next(run[step] for run in runs if step < len(run))
        access = None if current is None else self.launch.accesses[current]
        selection = Selection(shown, current if program != ALL else None, label)
        tensors = markup.row(tensor.draw(selection) for tensor in self.maps)
        parts = [self._heading(program, label), tensors]
        states = {state for tensor in self.maps for state in tensor.states}
        if access is not None and program != ALL:
            touched = next(tensor for tensor in self.maps if tensor.pointer == access.pointer)
            parts.append(_lanes(self.launch, access, touched.origin(access.program)))
        parts.append(legend(states))
        if source:
            parts.append(markup.aside(sources_html(self.launch, access.site if access else None)))
        return "".join(parts)

    def _heading(self, program: int, label: str) -> str:
        launch, noun = self.launch, self.launch.program_noun
        scalars = ", ".join(f"{name}={value}" for name, value in launch.scalars.items())
        where = f"on the grid {launch.grid}"
        if launch.language == "cuda":
            blocks = f"in {count(launch.programs, 'block')} of {count(launch.threads, 'thread')}"
            where = blocks if len(launch.grid) == 1 else f"{where}, {blocks}"
        text = f"`{launch.kernel}` {where}" + (f", with {scalars}." if scalars else ".")
        if program != ALL:
            text += f" {noun.title()} {launch.program_name(program)} is shown."
        elif len(launch.grid) > 1 and launch.programs > 1:
            text += f" {noun.title()}s are numbered in order: 1 is {launch.program_name(1)}."
        if launch.language == "cuda" and label != "program" and self.maps:
            text += " Each colour is a warp."
            if label == "thread":
                text += (
                    " Each number is the last thread to write the cell or, if none did, the first to read it."
                )
                if any(tensor.has_several_threads for tensor in self.maps):
                    text += " A + means that other threads did so in the same step."
        elif (
            program == ALL
            and label == "program"
            and any(tensor.overall["several"].any() for tensor in self.maps)
        ):
            text += f" A + means that other {noun}s touched the cell too."
        if label == "value" and any(tensor.has_atomics for tensor in self.maps):
            text += " A cell that atomics update shows its final value, if that is part of the result."
        return markup.paragraph(text, soft=True)


def sources_html(
    launch: Launch, site: Site | None, *, marked: Sequence[Site] = (),
    picks: dict[tuple[str, int], markup.Pick] | None = None,
) -> str:  # fmt: skip
    """The kernel and its helpers, with the line of `site` marked. `picks` goes by file and line."""
    return "".join(
        markup.listing(
            source.text,
            first_line=source.first_line,
            current=site.line if site and site.file == source.file else None,
            marked={other.line for other in marked if other.file == source.file},
            picks={line: pick for (file, line), pick in (picks or {}).items() if file == source.file},
        )
        for source in launch.sources
    )


def owner_label(launch: Launch) -> str:
    """What says most about who touched a cell."""
    return "thread" if launch.language == "cuda" else "program"


def _window(lanes: int, size: int, edge: int) -> range:
    start = max(0, min(edge - size // 2, lanes - size))
    return range(start, min(lanes, start + size))


def _lanes(launch: Launch, access: Access, origin: int) -> str:
    """The block of one access, lane by lane. A large block is shown around its first idle lane.

    Where a CUDA access is made by threads that lie apart, such as one from each warp, those are shown.
    """
    shape = access.offsets.shape
    idle = ~access.active if access.stray is None else access.stray
    edge = int(idle.argmax())
    if len(shape) == 1:
        flat = list(_window(shape[0], 2 * _LANE_COLUMNS, edge))
        active = np.flatnonzero(access.active).tolist()
        is_one_run = not active or active[-1] - active[0] == len(active) - 1
        if launch.language == "cuda" and not (is_one_run and set(active) & set(flat)):
            flat = active[: 2 * _LANE_COLUMNS]
        places = [(*divmod(place, _LANE_COLUMNS), lane) for place, lane in enumerate(flat)]
    else:
        rows = _window(access.offsets.size // shape[-1], _LANE_ROWS, edge // shape[-1])
        columns = _window(shape[-1], _LANE_COLUMNS, edge % shape[-1])
        places = [
            (i, j, row * shape[-1] + column) for i, row in enumerate(rows) for j, column in enumerate(columns)
        ]

    canvas = Canvas("the lanes of this access")
    height = CELL_HEIGHT + 16 + _THREAD_HEIGHT * (launch.language == "cuda")
    for row, column, flat_lane in places:
        lane = tuple(map(int, np.unravel_index(flat_lane, shape)))
        is_stray = access.stray is not None and access.stray[lane]
        state: State = "stray" if is_stray else "" if access.active[lane] else "masked"
        value = ""
        if access.values is not None and (access.active[lane] or access.op == "load"):
            value = "?" if state and access.leaves_undefined else markup.number(access.values[lane])
        x, y, offset = column * _LANE_WIDTH, row * height, access.offsets[lane]
        above, colour = f"{offset - origin:+}", access.program
        if launch.language == "cuda":
            canvas.text(x + _LANE_WIDTH / 2, y + 8, f"t{lane[0]}", anchor="middle", style="small bold")
            above, colour = "" if state == "masked" else above, lane[0] // WARP_SIZE
            value, y = "" if state else value, y + _THREAD_HEIGHT
        canvas.label(x + _LANE_WIDTH / 2, y + 8, above)
        canvas.cell(
            x, y + 14, _LANE_WIDTH, CELL_HEIGHT, value, colour=colour, state=state,
            tip=lane_tip(launch, access, lane, origin), link="" if state else f"{access.pointer}:{offset}",
        )  # fmt: skip
    part = "" if len(places) == access.offsets.size else f" ({len(places)} shown)"
    noun = launch.lane_noun
    caption = (
        f"The {access.op} on line {access.site.line}: {int(access.active.sum()):,} of {access.offsets.size:,} "
        f"{noun}s active{part}. Each {noun}'s offset from `{access.pointer}` stands above its "
        f"{value_noun(access)}."
    )
    return canvas.figure(caption)


def ownership_view(
    recording: Recording,
    *,
    intro: str = "",
    results: Sequence[torch.Tensor] = (),
    pick_of: PickOf | None = None,
) -> Explorer:
    """Needs at least one launch. `results` holds the values of the recording's outputs."""
    launches = recording.launches
    picture = functools.cache(lambda index: LaunchPicture(recording, launches[index], results, pick_of))

    def programs(values: dict[str, Any]) -> Slider:
        launch = launches[values.get("launch", 0)]
        ran = (
            launch.programs if recording.finished or not launch.accesses else launch.accesses[-1].program + 1
        )
        return Slider(
            launch.program_noun, range(ALL, ran), text=lambda p: "all" if p == ALL else launch.program_name(p)
        )

    def steps(values: dict[str, Any]) -> Slider:
        total = picture(values.get("launch", 0)).steps_of(values["program"])
        return Slider("step", range(ALL, total), text=lambda s: "all" if s == ALL else f"{s + 1} of {total}")

    def labels(values: dict[str, Any]) -> Buttons:
        launch = launches[values.get("launch", 0)]
        choices = dict.fromkeys((owner_label(launch), "program", "offset", "value"))
        return Buttons(
            "show", tuple(choices), text=lambda label: label.replace("program", launch.program_noun)
        )

    def draw(program: int = ALL, step: int = ALL, label: str = "program", launch: int = 0) -> str:
        return picture(launch).draw(program, step, label)

    controls: dict[str, Control] = {}
    if len(launches) > 1:
        controls["launch"] = counter("launch", len(launches))
    if any(launch.accesses for launch in launches):
        controls |= {"program": programs, "step": steps, "label": labels}
    elif recording.finished:
        intro += markup.paragraph("Nothing was loaded or stored, so there are no steps to show.", soft=True)
    return Explorer(draw, intro=intro, **controls)
