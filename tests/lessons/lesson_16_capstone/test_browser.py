import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def trained(notebook):
    """A widget cannot answer while the cells below it are training."""
    expect(notebook.cell("counts-code")).to_contain_text("Nothing to count yet", timeout=300_000)


def test_model_widget(notebook):
    widget = notebook.widget("model-widget")
    slide(widget, "stage", "5 of 14")
    expect(widget).to_contain_text("Nowhere else do two tokens meet")
    widget.get_by_role("button", name="large").click()
    expect(widget).to_contain_text("[32, 4, 64, 32]")


def test_adamw_widget(notebook):
    widget = notebook.widget("adamw-widget")
    expect(widget).to_contain_text("the largest 1 ×")
    widget.get_by_role("button", name="off").click()
    expect(widget).to_contain_text("the largest 2.1 ×")


def test_bugs_widget(notebook):
    widget = notebook.widget("bugs-widget")
    expect(widget).to_contain_text("all 10 gradients agree")
    widget.get_by_role("button", name="doubled").click()
    expect(widget).to_contain_text("2 of 10 gradients are off")


def test_the_blank_edition_trains_on_stand_ins_and_says_so(notebook):
    expect(notebook.cell("buggy-swap_heads")).to_contain_text("right: True")
    expect(notebook.cell("gather-code")).to_contain_text("missing, so PyTorch stands in")
    expect(notebook.widget("small-code")).to_contain_text("compares PyTorch with itself")
    expect(notebook.cell("long-code")).to_contain_text("it writes:")
