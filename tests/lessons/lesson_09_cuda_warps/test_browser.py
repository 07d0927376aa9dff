import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, slide

pytestmark = pytest.mark.slow


def test_shuffle_widget(notebook):
    widget = notebook.widget("shuffle-widget")
    expect(widget).to_contain_text("made of 2 of the 32 values")
    slide(widget, "shuffles", "5")
    expect(widget).to_contain_text("only lane 0 has it")
    slide(widget, "follow lane", "1")
    expect(widget).to_contain_text("counted more than once")
    press(widget, "xor")
    expect(widget).to_contain_text("every lane has it")
    expect(widget.locator(".tl-figure .masked")).to_have_count(0)


def test_block_widget(notebook):
    widget = notebook.widget("block-widget")
    expect(widget).to_contain_text("256 threads are 8 warps")
    expect(widget.locator(".tl-figure .unwritten")).to_have_count(9)
    press(widget, "128")
    expect(widget.locator(".tl-figure .unwritten")).to_have_count(5)
    press(widget, "no barrier")
    expect(widget).to_contain_text("1 of 8")
    slide(widget, "tick", "8 of 8")
    expect(widget).to_contain_text("Right, by luck.")
    press(widget, "warp 1 is slow")
    expect(widget).to_contain_text("Warp 0 read partials[1], which nothing had written")


def test_reuse_widget(notebook):
    widget = notebook.widget("reuse-widget")
    expect(widget).to_contain_text("Right, by luck.")
    press(widget, "warp 1 is slow")
    expect(widget).to_contain_text("other warps had put their sums there")
    press(widget, "three")
    expect(widget).to_contain_text("Right. Every warp took")


def test_the_examples_run_and_the_race_is_named(notebook):
    expect(notebook.cell("who-am-i")).to_contain_text("thread 255 is lane 31 of warp 7")
    widget = notebook.widget("one-shuffle")
    press(widget, "value")
    expect(widget.locator(".tl-figure").nth(1)).to_contain_text("290300310290300310")
    expect(notebook.widget("reverse")).to_contain_text("Threads race on scratch")


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("test-warp_max")).to_contain_text("warp_max: not started")
    expect(notebook.cell("cost-cuda_softmax")).to_contain_text("Nothing to draw yet")
