import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_harness_widget(notebook):
    widget = notebook.widget("harness-widget")
    expect(widget).to_contain_text("The clock stops before the kernel has run")
    for index, says in enumerate(
        ["includes compiling", "still in the queue", "in the cache", "nothing else"]
    ):
        widget.get_by_role("button", name="yes").nth(index).click()
        expect(widget.get_by_role("button", name="yes").nth(index)).to_have_attribute("aria-pressed", "true")
        expect(widget).to_contain_text(says)


def test_samples_widget(notebook):
    widget = notebook.widget("samples-widget")
    widget.get_by_role("button", name="no synchronise").click()
    expect(widget).to_contain_text("around a call alone")
    widget.get_by_role("button", name="1,048,576").click()
    expect(widget).to_contain_text("which moves 12.6 MB")
    expect(widget.locator("circle")).to_have_count(200)


def test_sizes_widget(notebook):
    widget = notebook.widget("sizes-widget")
    widget.get_by_role("button", name="replay").click()
    widget.get_by_role("button", name="GB/s").click()
    slide(widget, "elements", "4,096")
    expect(widget).to_contain_text("vector add, replay")
    expect(widget.locator("svg").first).to_contain_text("GB/s")
    expect(widget).to_contain_text("which move 49.2 kB")


def test_roofline_widget(notebook):
    widget = notebook.widget("roofline-widget")
    expect(widget).to_contain_text("set by memory")
    widget.get_by_role("button", name="square matmuls").click()
    expect(widget).to_contain_text("128 × 128 × 128")
    slide(widget, "job", "4,096 × 4,096 × 4,096")
    expect(widget).to_contain_text("set by arithmetic")


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("show-time_kernel")).to_contain_text("Nothing to draw yet")
    expect(notebook.cell("buggy-measure_speedup")).to_contain_text("It returned 0.429")
    expect(notebook.cell("cost-wasteful")).to_contain_text("10,240 sectors")
    expect(notebook.cell("measure-swiglu")).to_contain_text("Not your kernel.")
