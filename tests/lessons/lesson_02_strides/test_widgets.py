import re
from xml.etree import ElementTree

import pytest
import torch

from tritonlab.widgets.lesson_02_strides import (
    BASE_AGAIN,
    CONTIGUOUS_FORMULA,
    RIGHT_FORMULA,
    VIEWS,
    draw_layout,
    draw_sectors,
    draw_view,
    layout_widget,
    views_widget,
)


def cells(html, picture, kind="cell"):
    """The labels of one picture's cells of this class."""
    svg = ElementTree.fromstring(re.findall(r"<svg.*?</svg>", html, re.DOTALL)[picture])
    return [g.findtext("text") for g in svg.iter("g") if kind in g.get("class").split()]


@pytest.mark.parametrize("make", [layout_widget, views_widget])
def test_widgets_start_on_the_worked_example(make):
    html = make().view({})["html"]
    assert cells(html, 0) == cells(html, -1, "coloured") == ["1", "3", "7", "9", "13", "15"]


@pytest.mark.parametrize("name", VIEWS)
def test_presets_are_what_pytorch_makes(name):
    view, layout = eval(name, {"a": torch.arange(24).view(4, 6)}), VIEWS[name]
    assert (layout.shape, layout.strides, layout.base) == (view.shape, view.stride(), view.storage_offset())
    assert cells(draw_view(name, RIGHT_FORMULA), 1) == [str(value) for value in view.flatten().tolist()]


@pytest.mark.parametrize(
    ("formula", "hidden_by"), [(CONTIGUOUS_FORMULA, ["a", "a[2:]"]), (BASE_AGAIN, ["a", "a.T", "a[:, :3]"])]
)
def test_which_views_hide_each_mistake(formula, hidden_by):
    assert [name for name in VIEWS if "hides the mistake" in draw_view(name, formula)] == hidden_by


def test_adding_the_base_again_shifts_every_read():
    assert cells(draw_view("a[:3, 1:4:2]", BASE_AGAIN), 1, "wrong") == ["2", "4", "8", "10", "14", "16"]


@pytest.mark.parametrize(
    ("strides", "verdict"),
    [
        ((6, 2), "1 + 2 × 6 + 1 × 2 = 15."),
        ((2, 1), "is contiguous"),
        ((1, 3), "is not contiguous"),
        ((0, 2), "6 elements share 2 positions"),
        ((12, 2), "puts 2 elements outside the storage"),
    ],
)
def test_layout_verdicts(strides, verdict):
    assert verdict in draw_layout(3, 2, *strides, 1, (2, 1))


@pytest.mark.parametrize(
    ("stride", "start", "dtype", "sectors", "share"),
    [
        (1, 0, "float32", 4, "100%"),
        (1, 1, "float32", 5, "80%"),
        (1, 8, "float32", 4, "100%"),
        (2, 0, "float32", 8, "50%"),
        (8, 0, "float32", 32, "12.5%"),
        (1024, 0, "float32", 32, "12.5%"),
        (0, 0, "float32", 1, "12.5%"),
        (1, 0, "float16", 2, "100%"),
        (8, 0, "float16", 16, "12.5%"),
        (16, 0, "float16", 32, "6.25%"),
    ],
)
def test_sectors(stride, start, dtype, sectors, share):
    html = draw_sectors(stride, start, dtype)
    assert f"<b>{sectors} sector" in html
    assert f": {share}" in html
    assert len(cells(html, 1)) * getattr(torch, dtype).itemsize == 32 * sectors
