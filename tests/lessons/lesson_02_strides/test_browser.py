import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_layout_widget(notebook):
    widget = notebook.widget("layout-widget")
    matrix, storage = widget.get_by_label("the matrix"), widget.get_by_label("the storage", exact=True)
    expect(storage.locator(".coloured")).to_have_text(["1", "3", "7", "9", "13", "15"])
    matrix.locator(".cell").nth(3).hover()
    expect(storage.locator(".linked")).to_have_text("9")
    slide(widget, "stride_m", "0")
    expect(widget).to_contain_text("Its 6 elements share 2 positions.")
    storage.locator(".coloured").first.hover()
    expect(matrix.locator(".linked")).to_have_count(3)


def test_views_widget(notebook):
    widget = notebook.widget("views-widget")
    widget.get_by_role("button", name="the strides plus the base").click()
    expect(widget.locator(".tl-figure .wrong")).to_have_text(["2", "4", "8", "10", "14", "16"])
    widget.get_by_role("button", name="a[2:]").click()
    expect(widget.locator(".tl-figure .stray")).to_have_count(12)
    widget.get_by_role("button", name="a.T").click()
    expect(widget).to_contain_text("This view hides the mistake")


def test_sectors_widget(notebook):
    widget = notebook.widget("sectors-widget")
    fetched = widget.get_by_label("the sectors fetched").locator(".cell")
    expect(fetched).to_have_count(4 * 8)
    slide(widget, "start", "1")
    expect(fetched).to_have_count(5 * 8)
    slide(widget, "stride", "8")
    expect(widget).to_contain_text("32 sectors. 1,024 bytes are fetched and 128 are used")
    widget.get_by_role("button", name="float16").click()
    expect(widget).to_contain_text("16 sectors.")


def test_run_all_reaches_the_end_of_the_blank_edition(notebook):
    expect(notebook.cell("show-mirror")).to_contain_text("Nothing to draw yet")
