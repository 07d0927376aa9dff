"""Puts the three pictures of a call behind one set of controls."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from tritonlab.runtime.debugger import non_finite
from tritonlab.runtime.debugger.arithmetic_text import lane_text
from tritonlab.runtime.debugger.dataflow import Lane, Value
from tritonlab.runtime.debugger.provenance import Chain, Provenance
from tritonlab.runtime.debugger.trace import Trace
from tritonlab.runtime.recording import Site, View
from tritonlab.runtime.session import Session
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.explorer import Buttons, Control, Explorer, Slider, counter, slider_of
from tritonlab.widgets.views.debugger import lanes
from tritonlab.widgets.views.debugger.chain import (
    LINES,
    LINKS_A_PAGE,
    MEMORY,
    ORIGINS,
    chain_html,
    chain_text,
    picked_spot,
    spot_name,
)
from tritonlab.widgets.views.debugger.lines import LinePicture, extent
from tritonlab.widgets.views.debugger.results import Result, results_of
from tritonlab.widgets.views.ownership import ownership_view, sources_html

Values = dict[str, Any]
_VIEWS = {MEMORY: "memory", LINES: "lines", ORIGINS: "origins"}
_GUIDE = (
    "To go through every line and its variables, set view to lines. To see where an element came from, pick it: "
    "click it, or reach it with Tab and the arrow keys and press Enter."
)


class Debugger:
    """Of a session with `keeps_replays` and at least one launch."""

    def __init__(self, session: Session) -> None:
        self.provenance, self.results, self.recording = (
            Provenance(session),
            results_of(session),
            session.recording,
        )
        self._returned = list(map(session.tensor_of, self.recording.outputs))
        self._chain = functools.lru_cache(maxsize=1)(self._follow)

    def explorer(self, note: str, picked: tuple[int, Lane] | None, *, opens_on_it: bool) -> Explorer:
        """`picked` is an element: its tensor's place in `results`, and its index."""
        if picked and not opens_on_it:
            note += (
                f"To see where `{self.results[picked[0]].name_of(picked[1])}` came from, set view to origins."
            )
        intro = markup.paragraph(note, soft=True) if note else ""
        if not any(map(self.provenance.can_trace, range(len(self.recording.launches)))):
            return ownership_view(self.recording, intro=intro, results=self._returned)
        memory = ownership_view(self.recording, intro=intro, results=self._returned, pick_of=self._pick_of)

        def draw(**values: Any) -> str:
            if values["view"] != MEMORY:
                return (self._lines if values["view"] == LINES else self._origins)(values)
            return memory.draw(**{name: values[name] for name in memory.controls}) + markup.paragraph(
                _GUIDE, soft=True
            )

        def in_views(control: Control, *views: int) -> Control:
            def made(values: Values) -> Slider:
                slider = slider_of(control, values)
                return replace(slider, shown=slider.shown and values["view"] in views)

            return made

        def programs(values: Values) -> Slider:
            slider = slider_of(memory.controls["program"], values)
            return replace(slider, first=int(values["view"] == LINES and len(slider.values) > 1))

        views = tuple(_VIEWS)[: 2 + bool(self.results)]
        controls: dict[str, Control] = {"view": Buttons("view", views, text=_VIEWS.__getitem__)}
        for name, control in memory.controls.items():
            is_shared = name in ("launch", "program")
            controls[name] = in_views(
                programs if name == "program" else control, MEMORY, *[LINES] * is_shared
            )
        controls |= {
            "line": self._line_slider,
            "first_row": functools.partial(self._window_slider, "first row", 0, lanes.ROWS),
            "first_column": functools.partial(self._window_slider, "first column", 1, lanes.COLUMNS),
        }
        if self.results:
            names = [result.name for result in self.results]
            tensors = Slider("tensor", range(len(names)), text=names.__getitem__)
            controls["tensor"] = lambda v: replace(tensors, shown=len(names) > 1 and self._picks_elements(v))
            controls["row"] = functools.partial(self._element_slider, "row", 0)
            controls["column"] = functools.partial(self._element_slider, "column", 1)
        controls["page"] = self._page_slider
        explorer = Explorer(draw, intro=memory.intro, **controls)
        if picked is not None:
            place = self._program_behind(*picked) if opens_on_it else {"view": MEMORY}
            explorer.opening = self.results[picked[0]].pick(*picked) | place
        return explorer

    def text(self, tensor: int, index: Lane) -> str:
        """The origins of an element, for a terminal."""
        return f"{self.results[tensor].verdict(index)}\n{chain_text(self.provenance, self._chain('', tensor, index))}"

    def _program_behind(self, tensor: int, index: Lane) -> markup.Pick:
        """So that the lines are those of the program that stored it."""
        for link in self._chain("", tensor, index).links[:1]:
            return {
                "launch": self.provenance.launch_of(link.trace),
                "program": link.trace.program + 1,
                "outlines": "on",
            }
        return {}

    def _pick_of(self, view: View, offset: int) -> markup.Pick | None:
        for tensor, result in enumerate(self.results):
            if (index := result.index_of(view, offset)) is not None:
                return result.pick(tensor, index)
        return None

    def _trace(self, values: Values) -> Trace | None:
        """Nothing is traced until its lines are looked at."""
        launch, program = values.get("launch", 0), max(0, values.get("program", 0))
        is_wanted = values["view"] == LINES and self.recording.launches[launch].programs
        return (
            self.provenance.trace(launch, program)
            if is_wanted and self.provenance.can_trace(launch)
            else None
        )

    def _line_slider(self, values: Values) -> Slider:
        steps = trace.steps if (trace := self._trace(values)) else []
        if not steps:
            return Slider("line", [0], shown=False)
        return Slider(
            "line", range(len(steps)), text=lambda i: f"{steps[i].site.line} ({i + 1} of {len(steps):,})"
        )

    def _window_slider(self, label: str, axis: int, page: int, values: Values) -> Slider:
        length = extent(trace)[axis] if (trace := self._trace(values)) else 1
        return Slider(label, range(0, length, page), shown=length > page)

    @staticmethod
    def _picks_elements(values: Values) -> bool:
        return values["view"] == ORIGINS and not values.get("spot")

    def _element_slider(self, label: str, axis: int, values: Values) -> Slider:
        shape = self.results[values["tensor"]].view.shape
        length = lanes.flattened(shape)[axis]

        def text(at: int) -> str:
            return str(at) if axis else ", ".join(map(str, lanes.lane_at(shape, at, 0)[:-1]))

        label = "element" if axis and len(shape) < 2 else label
        return Slider(label, range(length), text=text, shown=length > 1 and self._picks_elements(values))

    def _page_slider(self, values: Values) -> Slider:
        links = len(self._picked_chain(values).links) if values["view"] == ORIGINS else 0
        return replace(counter("page", max(1, math.ceil(links / LINKS_A_PAGE))), shown=links > LINKS_A_PAGE)

    def _element(self, values: Values) -> tuple[int, Lane]:
        shape = self.results[values["tensor"]].view.shape
        return values["tensor"], lanes.lane_at(shape, values["row"], values["column"])

    def _picked_chain(self, values: Values) -> Chain:
        if spot := values.get("spot"):
            return self._chain(spot, 0, ())
        return self._chain("", *self._element(values)) if self.results else Chain()

    def _follow(self, spot: str, tensor: int, index: Lane) -> Chain:
        if spot:
            return self.provenance.chain_of_lane(picked_spot(self.provenance, spot))
        return self.provenance.chain_of_element(self.results[tensor].view, index)

    def _lines(self, values: Values) -> str:
        if (trace := self._trace(values)) is None or not trace.steps:
            return markup.paragraph(
                "There are lines to show only for a program of a Triton kernel that ran.", soft=True
            )
        used: dict[Value, np.ndarray] = {}
        if values.get("outlines"):
            used = dict(result for link in self._picked_chain(values).links for result in link.results)
        corner = values["first_row"], values["first_column"]
        picture = LinePicture(
            trace, values.get("launch", 0), values["line"], corner, values.get("watched", ""), used
        )
        guide = "Pick a lane to see where it came from, or a line of the source to go to it."
        guide += " The outlined lanes go into what was picked last." * bool(used)
        return picture.draw() + markup.paragraph(guide, soft=True)

    def _origins(self, values: Values) -> str:
        chain, remark, site = self._picked_chain(values), "", None
        if values.get("spot"):
            spot = picked_spot(self.provenance, values["spot"])
            text = f"`{spot_name(spot)}` is {lane_text(spot)}, on line {spot.trace.steps[spot.value.step].site.line}."
            back = markup.button("back to the result", {"spot": ""}) * bool(self.results)
            top = f'<div class="tl-text"><b>{markup.inline(text)}</b> {back}</div>'
            if not (math.isfinite(spot.number) or spot.value.is_undefined(spot.lane)):
                origin = non_finite.origin_of(self.provenance, spot)
                remark, site = non_finite.explain(self.provenance, origin, "It"), origin.site
        else:
            tensor, index = self._element(values)
            result = self.results[tensor]
            top = result.draw(tensor, index) + markup.paragraph("", lead=result.verdict(index))
            if not math.isfinite(number := result.number_at(index)) and (
                found := non_finite.remark_on(self.provenance, result.view, index, number, name=result.name)
            ):
                remark, site = found.explanation, found.site
            top += self._about_the_wrapper(result, chain)
        note = markup.box(markup.paragraph(remark), "warn") if remark else ""
        return self._source(chain, site) + top + note + chain_html(self.provenance, chain, values["page"])

    def _about_the_wrapper(self, result: Result, chain: Chain) -> str:
        """PyTorch's operations are not followed by element."""
        is_computed = self.recording.buffers[result.view.buffer].origin == "computed"
        if chain.links or chain.left_out:
            text = "PyTorch worked on this tensor too, and only the kernels' part is followed." * is_computed
        elif is_computed:
            text = "PyTorch computed it, in the wrapper." + " Move tensor to one that a kernel wrote." * (
                len(self.results) > 1
            )
        else:
            text = "No kernel wrote this element."
        return markup.paragraph(text, soft=True) if text else ""

    def _source(self, chain: Chain, current: Site | None) -> str:
        sites = [link.site for link in chain.links]
        launches = [link.trace.launch for link in chain.links] or self.recording.launches[-1:]
        sources = list(dict.fromkeys(source for launch in launches for source in launch.sources))
        shown = replace(launches[0], sources=sources)
        return markup.aside(sources_html(shown, current or next(iter(sites), None), marked=sites))
