import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, slide

pytestmark = pytest.mark.slow


def test_shift_widget(notebook):
    widget = notebook.widget("shift-widget")
    expect(widget).to_contain_text("float32 cannot hold 3 of the exponentials")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(6)
    slide(widget, "shift c", "14")
    expect(widget).to_contain_text("The largest exponent is 88")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(0)
    press(widget, "float16")
    expect(widget).to_contain_text("float16 cannot hold 3 of the exponentials")
    widget.get_by_role("button", name="[10, 110, 210]").click()
    expect(widget).to_contain_text("float16 cannot hold 2 of the exponentials")


def test_softmax_widget(notebook):
    widget = notebook.widget("softmax-widget")
    expect(widget).to_contain_text("It adds 0.0498 to the sum")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(3)
    widget.get_by_role("button", name="−inf").click()
    expect(widget).to_contain_text("the sum is 1.5032")
    expect(widget.locator(".tl-figure .wrong")).to_have_count(0)
    widget.get_by_role("button", name="none").click()
    slide(widget, "add to each", "−1000")
    expect(widget).to_contain_text("Underflow.")
    expect(widget).to_contain_text("no probabilities")


def test_the_example_kernel_shows_both_row_strides(notebook):
    widget = notebook.widget("subtract-max")
    press(widget, "offset")
    for figure, last_row in enumerate(["1415161718", "1011121314"]):
        expect(widget.locator(".tl-figure").nth(figure)).to_contain_text(last_row)


def test_the_blank_edition_runs_to_the_end(notebook):
    expect(notebook.cell("show-log_softmax")).to_contain_text("Nothing to draw yet")
    expect(notebook.cell("buggy-log_softmax")).to_contain_text("right: True")


def test_an_unfinished_answer_races_as_the_courses_own_kernel(notebook):
    race = notebook.cell("race-softmax")
    expect(race).to_contain_text("Not your kernel.")
    expect(race.locator(".tl-figure .coloured")).to_have_count(2)
