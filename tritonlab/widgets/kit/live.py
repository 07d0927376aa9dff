"""Joins an `Explorer` to the browser. Only a notebook imports this."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from tritonlab.widgets.kit import markup


class Live(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("explorer.js").read_text(encoding="utf-8")
    _css = markup.stylesheet()

    key = traitlets.Unicode().tag(sync=True)
    intro = traitlets.Unicode().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, intro: str, view_for: Callable[[dict[str, int]], dict[str, Any]]) -> None:
        key = uuid.uuid4().hex
        super().__init__(intro=intro, view=view_for({}), key=key, model_id=key)
        self._view_for = view_for
        self.on_msg(lambda _, picks, buffers: self._answer(picks))

    def _answer(self, picks: dict[str, int]) -> None:
        view = self.view if picks == self.view["picks"] else self._view_for(picks)
        # The count makes every answer a change, which is what the browser waits for.
        self.view = {**view, "count": self.view.get("count", 0) + 1}

    def present(self) -> None:
        # With empty HTML beside it, an export shows nothing here and the still picture below.
        bundle = self._repr_mimebundle_()
        data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
        display({**(data or {}), "text/html": "<span></span>", "text/plain": ""}, metadata=metadata, raw=True)
