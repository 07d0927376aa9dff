import json

import pytest
import torch

from tritonlab.benchmarks import break_even
from tritonlab.runtime import machine
from tritonlab.widgets.lesson_00_gpu_model import (
    break_even_size,
    break_even_widget,
    draw_pointer,
    schedule,
    timeline_widget,
)

PARTS = {"copy_in": 40, "allocate": 1, "launch": 9, "kernel": 2, "wait": 5, "copy_out": 20}


def bars(spans, what):
    return [(span.start, span.end) for span in spans if span.what == what]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("name", "part"),
    [("x", slice(8)), ("x[:4]", slice(4)), ("x[2:]", slice(2, 8)), ("x[::2]", slice(0, 8, 2))],
)
def test_pointer_agrees_with_pytorch(name, part, dtype):
    x = torch.zeros(8, dtype=getattr(torch, dtype))
    view = x[part]
    elements = [1000 + element.data_ptr() - x.data_ptr() for element in view]
    for offset in range(8):
        html, address = draw_pointer(name, dtype, offset), elements[0] + offset * x.element_size()
        assert f"= {address}." in html
        assert f"shape {tuple(view.shape)}, stride {view.stride(0)}" in html
        assert (f"is element {elements.index(address)} of" if address in elements else "not part of") in html


def test_short_kernels_wait_for_the_host():
    spans = schedule(PARTS, 3, copies=False)
    assert bars(spans, "kernel") == [(10, 12), (20, 22), (30, 32)]
    assert bars(spans, "wait") == [(30, 35)]


def test_the_host_runs_ahead_of_long_kernels():
    spans = schedule({**PARTS, "kernel": 100}, 3, copies=False)
    assert bars(spans, "kernel") == [(10, 110), (110, 210), (210, 310)]
    assert bars(spans, "wait") == [(30, 310)]


def test_copies_come_before_the_first_launch_and_after_the_last_kernel():
    spans = schedule(PARTS, 2, copies=True)
    assert bars(spans, "copy in") == [(0, 40)]
    assert bars(spans, "copy out") == [(62, 82)]
    assert bars(spans, "wait") == [(0, 40), (60, 82)]


@pytest.mark.parametrize(
    ("gpu", "size"), [([5, 5, 5, 5], 8), ([5, 1, 5, 5], 8), ([0, 0, 0, 0], 1), ([0, 0, 0, 8], None)]
)
def test_break_even_is_where_the_gpu_stays_ahead(gpu, size):
    assert break_even_size([1, 2, 4, 8], [1, 2, 4, 8], gpu) == size


def test_the_figures_bear_out_the_lesson():
    rows = {row["n"]: row for row in break_even.load()["sizes"]}
    small, large = rows[1024], rows[max(rows)]
    assert small["parts"]["launch"] > max(small["parts"]["kernel"], small["cpu"][0])
    assert small["cpu"][0] < small["gpu"][0] < small["gpu_with_copies"][0]
    assert large["parts"]["allocate"] + large["parts"]["launch"] < large["parts"]["kernel"]
    assert large["parts"]["copy_in"] > 10 * large["parts"]["kernel"]
    assert large["gpu"][0] < large["cpu"][0] < large["gpu_with_copies"][0]


@pytest.mark.parametrize("make", [timeline_widget, break_even_widget])
def test_pictures_say_where_their_figures_come_from(make, tmp_path):
    assert "Measured on NVIDIA H100" in make().view({})["html"]
    path = tmp_path / "timings.json"
    labels = {"card": "Card", "cpu": "Chip", "versions": {"torch": "1", "triton": "2"}}
    path.write_text(json.dumps(break_even.load() | labels))
    assert "Measured on Card and Chip, with PyTorch 1 and Triton 2" in make(path).view({})["html"]


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
def test_measuring_gives_what_the_widgets_read():
    row, expected = break_even.measure([1024])["sizes"][0], break_even.load()["sizes"][0]
    assert (row.keys(), row["parts"].keys()) == (expected.keys(), expected["parts"].keys())
    assert min(row["parts"].values()) > 0
