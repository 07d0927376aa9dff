import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_steps_widget(notebook):
    widget = notebook.widget("steps-widget")
    expect(widget).to_contain_text("3 × 3 = 9 programs")
    slide(widget, "program", "(2, 2)")
    slide(widget, "step", "3 of 3")
    expect(widget).to_contain_text("1 of 2 along M, 1 of 3 along N, 1 of 2 along K")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(0)
    widget.get_by_role("button", name="not masked").click()
    expect(widget).to_contain_text("runs off the end of B")
    expect(widget.locator(".tl-figure .stray")).to_have_count(4)
    slide(widget, "BLOCK_N", "4")
    expect(widget).to_contain_text("3 × 2 = 6 programs")


def test_formats_widget(notebook):
    widget = notebook.widget("formats-widget")
    expect(widget).to_contain_text("0.33325195")
    widget.get_by_role("button", name="1e6").click()
    expect(widget).to_contain_text("999936")
    expect(widget).to_contain_text("out of range")


def test_accumulator_widget(notebook):
    widget = notebook.widget("accumulator-widget")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(0)
    widget.get_by_role("button", name="rise and fall, × 20").click()
    slide(widget, "K", "256")
    once, _, totals = widget.locator(".tl-figure").all()
    expect(totals.locator(".wrong")).to_have_count(36)
    expect(once.locator(".wrong")).to_have_count(0)


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("by-hand")).to_contain_text("9 programs, of 3 steps each")
    expect(notebook.cell("buggy-gram_matrix")).to_contain_text("right: True")
    expect(notebook.cell("show-gram_matrix")).to_contain_text("Nothing to draw yet")
