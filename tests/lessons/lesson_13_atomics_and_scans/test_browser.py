import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_collision_widget(notebook):
    widget = notebook.widget("collision-widget")
    expect(widget).to_contain_text("That was luck")
    slide(widget, "order", "2 of 6")
    expect(widget).to_contain_text("The total ends at 14, not 17.")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(1)
    widget.get_by_role("button", name="atomic add").click()
    expect(widget).to_contain_text("No order can lose an update.")


def test_doubling_widget(notebook):
    widget = notebook.widget("doubling-widget")
    expect(widget).to_contain_text("8 of 8 lanes finished")
    slide(widget, "step", "1 of 3")
    expect(widget).to_contain_text("Lane 6 holds 9 + 2 = 11.")


def test_stages_widget(notebook):
    widget = notebook.widget("stages-widget")
    widget.get_by_role("button", name="3 2 1 0").click()
    expect(widget).to_contain_text("program 3, arrives 1st")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(0)
    widget.get_by_role("button", name="what an atomic returns").click()
    expect(widget).to_contain_text("and should be [0, 9, 31, 52]")


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("by-hand")).to_contain_text("and the total is 14")
    expect(notebook.cell("buggy-sum_of_squares")).to_contain_text("right: True")
    expect(notebook.cell("show-prefix_sum")).to_contain_text("Nothing to draw yet")
