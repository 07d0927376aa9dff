import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_blocks_widget(notebook):
    widget = notebook.widget("blocks-widget")
    expect(widget).to_contain_text("(17 + 8 − 1) // 8 = 3 programs.")
    expect(widget.locator(".tl-figure .masked")).to_have_count(7)
    widget.get_by_role("button", name="off").click()
    expect(widget.locator(".tl-figure .stray")).to_have_count(7)
    widget.get_by_role("button", name="down").click()
    expect(widget.locator(".tl-figure .unwritten")).to_have_count(1)
    widget.get_by_label("N", exact=True).fill("16")
    expect(widget).to_contain_text("The blocks fit exactly")
    slide(widget, "BLOCK_SIZE", "4")
    expect(widget).to_contain_text("16 // 4 = 4 programs.")


def test_tiles_widget(notebook):
    widget = notebook.widget("tiles-widget")
    expect(widget.locator(".tl-figure .masked")).to_have_count(8 * 8 - 5 * 6)
    widget.get_by_role("button", name="rows only").click()
    for lanes_or_matrix in widget.locator(".tl-figure").all():
        expect(lanes_or_matrix.locator(".twice")).to_have_count(8)
    expect(widget.locator(".tl-figure .stray")).to_have_count(2)
