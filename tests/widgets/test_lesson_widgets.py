"""nbmake cannot see a callback fail, so every widget is drawn here over its controls' whole range."""

import importlib
import pkgutil
import random
import re
from xml.etree import ElementTree

import pytest

from tritonlab import widgets


def lesson_widgets():
    for found in pkgutil.iter_modules(widgets.__path__):
        if found.name.startswith("lesson_"):
            module = importlib.import_module(f"{widgets.__name__}.{found.name}")
            yield from (
                pytest.param(v, id=f"{found.name[:9]}-{name}")
                for name, v in vars(module).items()
                if name.endswith("_widget")
            )


@pytest.mark.parametrize("make", list(lesson_widgets()))
def test_widget_draws_in_every_corner_and_each_control_matters(make):
    explorer, rng = make(), random.Random(0)
    counts = {control["name"]: control["count"] for control in explorer.view({})["controls"]}
    effective = set()
    settings = {tuple(rng.choice([0, 10**6, rng.randrange(n)]) for n in counts.values()) for _ in range(40)}
    for setting in sorted(settings):
        picks = dict(zip(counts, setting, strict=True))
        html = explorer.view(picks)["html"]
        for svg in re.findall(r"<svg.*?</svg>", html, re.DOTALL):
            picture = ElementTree.fromstring(svg)
            assert float(picture.get("width")) <= 900
            assert not re.search(r'\b(x|y|d|cx|cy|width|height)="[^"]*(nan|inf)', svg)
        effective |= {
            name for name in counts.keys() - effective
            if explorer.view({**picks, name: 0})["html"] != explorer.view({**picks, name: 10**6})["html"]
        }  # fmt: skip
    assert effective == counts.keys()
