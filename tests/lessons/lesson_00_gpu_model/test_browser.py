import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, slide

pytestmark = pytest.mark.slow


def test_pointer_widget(notebook):
    widget = notebook.widget("pointer-widget")
    expect(widget).to_contain_text("1000 + 3 × 4 = 1012.")
    widget.get_by_role("button", name="float16").click()
    expect(widget).to_contain_text("1000 + 3 × 2 = 1006.")
    widget.get_by_role("button", name="x[2:]").click()
    slide(widget, "offset", "6")
    expect(widget).to_contain_text("1004 + 6 × 2 = 1016.")
    expect(widget.locator(".tl-figure .stray")).to_have_count(1)


def test_timeline_widget(notebook):
    widget = notebook.widget("timeline-widget")
    kernels, copies = widget.locator('[data-tip^="kernel"]'), widget.locator('[data-tip^="copy"]')
    expect(kernels).to_have_count(1)
    expect(copies).to_have_count(0)
    press(widget, "4")
    expect(kernels).to_have_count(4)
    widget.get_by_role("button", name="on the host").click()
    expect(copies).to_have_count(2)
    widget.get_by_label("N", exact=True).fill("24")
    expect(widget).to_contain_text("4 adds of 16,777,216 elements")


def test_break_even_widget(notebook):
    widget = notebook.widget("break-even-widget")
    expect(widget).to_contain_text("Quickest at 1,024 elements: CPU.")
    widget.get_by_label("N", exact=True).fill("24")
    expect(widget).to_contain_text("Quickest at 16,777,216 elements: GPU, data there.")
    press(widget, "64")
    expect(widget.locator("svg text", has_text="break-even")).to_have_count(2)


def test_the_fault_is_on_the_line_that_the_text_names(notebook):
    expect(notebook.cell("show-too-long")).to_contain_text("Reads past the end of x, line 4")


@pytest.mark.parametrize("name", ["lane_addresses", "scale_add", "reverse_vector", "checked_multiply"])
def test_untouched_exercise_is_not_started(notebook, name):
    expect(notebook.cell(f"test-{name}").locator(".tl-report")).to_have_attribute(
        "data-status", "not-started"
    )
