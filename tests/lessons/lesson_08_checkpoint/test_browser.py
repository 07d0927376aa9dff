import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, slide

pytestmark = pytest.mark.slow


def test_audit_widget(notebook):
    widget = notebook.widget("audit-widget")
    expect(widget).to_contain_text("The audit passes.")
    slide(widget, "width", "6")
    expect(widget.locator(".tl-figure .unwritten")).to_have_count(6)
    expect(widget).to_contain_text("The comparison fails.")
    press(widget, "an old result")
    expect(widget).to_contain_text("The comparison passes.")
    press(widget, "C")
    expect(widget.locator(".tl-figure .twice")).to_have_count(4)
    press(widget, "backwards")
    expect(widget).to_contain_text("The comparison fails.")
    press(widget, "D")
    expect(widget).to_contain_text("The audit passes.")
    press(widget, "a slice")
    expect(widget.locator(".tl-figure .stray")).to_have_count(4)


def test_the_audits_answers_are_folded(notebook):
    answers = notebook.cell("audit-answers")
    expect(answers.get_by_text("rounds its grid down").last).to_be_hidden()
    answers.locator("summary").click()
    expect(answers.locator("li", has_text="rounds its grid down")).to_be_visible()


def test_the_blank_edition_runs_its_demonstrations(notebook):
    expect(notebook.cell("gradient-code")).to_contain_text("does not require grad")
    expect(notebook.cell("quiet-gradient")).to_contain_text("gradient [1.0, 1.0, 1.0, 1.0]")
    expect(notebook.cell("any-tensor-code")).to_contain_text("its transpose  WRONG")
    expect(notebook.cell("show-checked_gate")).to_contain_text("Nothing to draw yet")
