import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, slide

pytestmark = pytest.mark.slow


def test_scopes_widget(notebook):
    widget = notebook.widget("scopes-widget")
    expect(widget).to_contain_text("Three scopes.")
    press(widget, "x")
    expect(widget).to_contain_text("1 mean square and 3 of the 12 results")
    slide(widget, "row", "3")
    expect(widget).to_contain_text("1 mean square and 1 of the 12 results")
    press(widget, "weight")
    expect(widget.locator(".tl-figure .focus")).to_have_count(4)
    press(widget, "0")
    expect(widget).to_contain_text("0 × inf is NaN")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(7)


def test_traffic_widget(notebook):
    widget = notebook.widget("traffic-widget")
    expect(widget).to_contain_text("83.9 MB in 7 launches")
    press(widget, "one fused kernel")
    expect(widget).to_contain_text("25.2 MB in 1 launch")
    press(widget, "yes")
    expect(widget).to_contain_text("read or written 4 times")
    slide(widget, "M", "1")
    expect(widget).to_contain_text("41.0 kB in 1 launch")


def test_contracts_widget(notebook):
    widget = notebook.widget("contracts-widget")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(3)
    press(widget, "the squares")
    slide(widget, "multiply inputs by", "100")
    expect(widget).to_contain_text("float16 cannot hold the squares")
    press(widget, "float32")
    expect(widget).to_contain_text("No difference.")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(0)


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("sum-code")).to_contain_text("2049")
    expect(notebook.cell("buggy-add_and_rmsnorm")).to_contain_text("right: True")
    expect(notebook.cell("show-add_and_rmsnorm")).to_contain_text("Nothing to draw yet")
