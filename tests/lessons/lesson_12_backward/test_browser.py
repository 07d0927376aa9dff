import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_flow_widget(notebook):
    widget = notebook.widget("flow-widget")
    expect(widget).to_contain_text("Nudging agrees.")
    widget.get_by_role("button", name="mistaken").click()
    expect(widget.locator(".tl-figure .wrong")).to_have_count(3)
    slide(widget, "step", "3 of 10")
    expect(widget).to_contain_text("total = sum(e)")
    expect(notebook.widget("dropout-widget")).to_contain_text("the seed is all that must be saved")
    expect(notebook.widget("rmsnorm-widget")).to_contain_text("ds = direct + via_scale")


def test_partials_widget(notebook):
    widget = notebook.widget("partials-widget")
    expect(widget).to_contain_text("3 programs")
    slide(widget, "ROWS", "1")
    expect(widget).to_contain_text("adds 100%")


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("buggy-dropout_backward")).to_contain_text("right: True")
    expect(notebook.cell("show-trainable_swiglu")).to_contain_text("Nothing to draw yet")
    for name in ("softmax_backward", "rmsnorm_backward"):
        expect(notebook.cell(f"race-{name}")).to_contain_text("Not your kernel.")
    expect(notebook.cell("compare-code").locator(".jp-OutputArea")).to_contain_text("a path missing")
    expect(notebook.cell("compile-code")).to_contain_text("[19.0, 37.0, 55.0, 73.0]")
    expect(notebook.cell("opcheck-code")).to_contain_text("SUCCESS")
