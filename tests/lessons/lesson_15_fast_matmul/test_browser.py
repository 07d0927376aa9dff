import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, slide

pytestmark = pytest.mark.slow


def test_order_widget(notebook):
    widget = notebook.widget("order-widget")
    expect(widget).to_contain_text("1 strip of A and 16 of B")
    slide(widget, "group_m", "4")
    slide(widget, "wave", "2 of 16")
    expect(widget).to_contain_text("32 tiles, and fetches 16")
    press(widget, "24")
    expect(widget).to_contain_text("32 tiles, and fetches 32")


def test_nibbles_widget(notebook):
    widget = notebook.widget("nibbles-widget")
    slide(widget, "row", "1")
    expect(widget).to_contain_text(">> 4")
    press(widget, "one")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(12)


def test_patches_widget(notebook):
    widget = notebook.widget("patches-widget")
    press(widget, "1")
    expect(widget).to_contain_text("20 × 18 = 360 elements")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(0)
    widget.get_by_role("button", name="offset in the plane").click()
    expect(widget).to_contain_text("padding is read from a neighbouring row")


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("by-hand")).to_contain_text("need 3 strips of A and 2 of B")
    expect(notebook.cell("show-grouped_matmul")).to_contain_text("Nothing to draw yet")
    expect(notebook.cell("race-grouped_matmul")).to_contain_text("Not your kernel")
    expect(notebook.cell("show-conv2d")).to_contain_text("Nothing to draw yet")
