import pytest
from playwright.sync_api import expect

from tests.answers import IMPORTS, solution
from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_proposals_widget(notebook):
    widget = notebook.widget("proposals-widget")
    expect(widget).to_contain_text("Downhill: rejected.")
    expect(widget).to_contain_text("4 of 6 accepted")
    expect(widget.locator("path.bad.dashed")).to_have_count(2)
    slide(widget, "step", "3")
    expect(widget).to_contain_text("Uphill: accepted.")
    expect(widget.locator("path.bad.dashed")).to_have_count(1)
    widget.get_by_role("button", name="two modes").click()
    slide(widget, "step size", "4")
    expect(widget).to_contain_text("moves to −2.28")


def test_step_size_widget(notebook):
    widget = notebook.widget("step-size-widget")
    expect(widget).to_contain_text("Too small. 96%")
    slide(widget, "step size", "2.4")
    expect(widget).to_contain_text("About right. 44%")
    widget.get_by_role("button", name="two modes").click()
    slide(widget, "step size", "0.4")
    expect(widget).to_contain_text("R-hat is 2.95")


def test_normals_widget(notebook):
    widget = notebook.widget("normals-widget")
    expect(widget).to_contain_text("radius 2.15 at 45°")
    slide(widget, "u1", "0")
    slide(widget, "u2", "0.250")
    expect(widget).to_contain_text("radius 5.68 at 90° gives 0.00 and 5.68")
    expect(widget).to_contain_text("u1 is 0.")


def test_streams_widget(notebook):
    widget = notebook.widget("streams-widget")
    expect(widget).to_contain_text("Sound.")
    widget.get_by_role("button", name="seed + 1").click()
    expect(widget).to_contain_text("Biased. After 20 steps the variance is 0.89")
    expect(widget.locator(".tl-figure").nth(1)).to_contain_text("−0.6")


def test_the_blank_edition_runs_to_the_end_and_then_draws_the_students_sampler(notebook):
    expect(notebook.cell("draws-metropolis_chain")).to_contain_text("Nothing to draw yet")
    expect(notebook.cell("bold-chains")).to_contain_text("the sampler above is not started")
    notebook.run("answer-sample", solution("sample").removeprefix(IMPORTS))
    notebook.run("bold-chains")
    expect(notebook.cell("bold-chains")).to_contain_text("The chains agree.")
    expect(notebook.cell("bold-chains")).to_contain_text("effective sample size")
