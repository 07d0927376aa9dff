import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, slide

pytestmark = pytest.mark.slow


def test_tree_widget(notebook):
    widget = notebook.widget("tree-widget")
    expect(widget).to_contain_text("The sum comes out as 5.")
    expect(widget.locator(".tl-figure .masked")).to_have_count(1)
    press(widget, "max")
    expect(widget).to_contain_text("Right, but by luck")
    press(widget, "[−3, −1, −7]")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(2)
    press(widget, "−inf")
    expect(widget).to_contain_text("The max comes out as −1.")
    slide(widget, "step", "1 of 2")
    expect(widget).to_contain_text("Step 1 leaves [−1, −7].")
    slide(widget, "BLOCK_SIZE", "16")
    expect(widget).to_contain_text("3 steps to go.")


def test_rounding_widget(notebook):
    widget = notebook.widget("rounding-widget")
    expect(widget).to_contain_text("the worst is off by 2048.")
    press(widget, "bfloat16")
    expect(widget).to_contain_text("the worst is off by 3840.")
    press(widget, "float32")
    expect(widget).to_contain_text("In float32, every order gives exactly that.")
    slide(widget, "N", "32")
    expect(widget).to_contain_text("The exact sum is 32.")
