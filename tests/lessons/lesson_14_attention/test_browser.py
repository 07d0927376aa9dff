import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_normaliser_widget(notebook):
    widget = notebook.widget("normaliser-widget")
    slide(widget, "step", "3 of 4")
    expect(widget).to_contain_text("The maximum rises to 5, so the old terms shrink by exp(−2)")
    widget.get_by_role("button", name="starts with −inf").click()
    widget.get_by_role("button", name="no guard").click()
    expect(widget).to_contain_text("The sum is NaN")


def test_tiles_widget(notebook):
    widget = notebook.widget("tiles-widget")
    expect(widget).to_contain_text("16 of 16 tiles")
    widget.get_by_role("button", name="True").click()
    expect(widget).to_contain_text("10 of 16 tiles")
    slide(widget, "step", "2 of 2")
    expect(widget).to_contain_text("It has met every key that it can see")


def test_owners_widget(notebook):
    widget = notebook.widget("owners-widget")
    expect(widget).to_contain_text("finish its rows of dq")
    widget.get_by_role("button", name="a tile of keys").click()
    expect(widget).to_contain_text("finish its rows of dk and dv")
    expect(widget.locator(".tl-figure .twice")).to_have_count(4)


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("test-attention_backward")).to_contain_text("not started", ignore_case=True)
    expect(notebook.cell("show-attention_backward")).to_contain_text("Nothing to draw yet")
    expect(notebook.cell("scores-attention_backward")).to_contain_text("Nothing to draw yet")
