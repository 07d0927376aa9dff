"""The debugger in JupyterLab, in a window 900 px wide with the file browser open."""

import re

import pytest
from playwright.sync_api import expect

from tests.answers import IMPORTS, solution
from tests.browser.lab import press, slide
from tests.notebook.test_debugger import SOURCE

pytestmark = pytest.mark.slow

SETUP = "from tritonlab import check, setup, show\nfrom tritonlab.widgets.lesson_01_grids_and_masks import *\nsetup()\n"
#: The size on the screen of the smallest label.
SMALLEST_LABEL = """widget => Math.min(...[...widget.querySelectorAll("svg text")].map(
    text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""


@pytest.fixture(scope="module")
def notebook(lab):
    with lab.open_in_shared_page("work/playground.ipynb") as opened:
        opened.page.set_viewport_size({"width": 900, "height": 800})
        opened.run("setup", IMPORTS + SETUP + SOURCE + solution("vector_add"))
        yield opened


@pytest.fixture
def run(notebook):
    def widget_of(source):
        notebook.run("large", source)
        return notebook.widget("large")

    return widget_of


def test_the_source_stays_beside_the_controls_and_labels_keep_their_size(notebook, run):
    widget = run("show(centre, torch.randn(2, 8))")
    expect(notebook.cell("large").locator(".jp-OutputArea-child:visible")).to_have_count(1)
    press(widget, "lines")
    slide(widget, "launch", "2 of 2")
    widget.locator(".tl-source").get_by_text("tl.store(out_ptr").click()
    expect(widget).to_contain_text("It writes out[0:2, 0:8]")
    widget.get_by_text("Pick a lane").evaluate("end => end.scrollIntoView({block: 'end'})")
    slider, line = widget.get_by_label("line", exact=True), widget.locator(".tl-source .current")
    expect(slider).to_be_in_viewport(ratio=1)
    expect(line).to_be_in_viewport(ratio=0.9)
    assert slider.bounding_box()["x"] + slider.bounding_box()["width"] < line.bounding_box()["x"]

    widget = run("show(vector_add, torch.ones(200), torch.ones(200))")
    slide(widget, "program", "3")
    slide(widget, "step", "1 of 3")
    expect(widget.locator(".focus").first).to_be_in_viewport()
    assert widget.evaluate(SMALLEST_LABEL) >= 9
    assert widget.bounding_box()["x"] + widget.bounding_box()["width"] < 900


def test_the_keyboard_reaches_a_tip_and_picks_an_element(notebook, run):
    widget, keys = run("show(centre, torch.arange(12.0).view(2, 6))"), notebook.page.keyboard
    slide(widget, "launch", "2 of 2")
    widget.get_by_role("button", name="value").focus()
    while widget.locator("svg[aria-label^=out]:focus").count() == 0:
        assert widget.locator(":focus").count() == 1
        keys.press("Tab")
    keys.press("ArrowDown")
    keys.press("ArrowRight")
    expect(widget.locator(".tl-tip")).to_contain_text("out[1, 1]")
    keys.press("Enter")
    expect(widget).to_contain_text("shifted[1, 1] = 7 + 8.5 = 15.5")
    keys.press("ArrowRight")
    keys.press("Enter")
    expect(widget).to_contain_text("out[1, 2] is 16.5")


def test_a_lessons_widget_has_tips_by_keyboard_too(notebook, run):
    widget = run("blocks_widget()")
    widget.get_by_role("button").last.focus()
    notebook.page.keyboard.press("Tab")
    expect(widget.locator(".tl-tip")).to_have_text(
        widget.locator("[data-tip]").first.get_attribute("data-tip")
    )


def test_a_failed_check_leads_to_the_line_behind_a_wrong_element(run):
    rows = "lambda n=3: (torch.arange(2.0 * n).view(2, n),)"
    widget = run(f"show(check(centre, against=reference, inputs={rows}, n=[3]))")
    expect(widget.locator(".tl-lane.wrong")).to_have_count(6)
    expect(widget).to_contain_text("out[0, 0] is 1, and should be -1.")
    widget.locator('[data-tip^="out[1, 2]"]').click()
    widget.locator(".tl-link", has_text="shifted[1, 2] = 5 + 4").get_by_role("button").click()
    expect(widget.locator(".tl-source .current")).to_contain_text("shifted = x + mean")
    expect(widget.locator(".tl-box .tl-lane.used")).to_have_text("9")


def test_a_breakpoint_stops_in_the_kernel(notebook):
    source = solution("vector_add").replace("    tl.store", "    breakpoint()\n    tl.store")
    cell = notebook.cell("yours")
    notebook.run("yours", f"{source}\nvector_add(torch.arange(3.0), torch.ones(3))", waits=False)
    for command, answer in [
        ("p x + y", r"\[ *1\., +2\., +3\."),
        ("next", "--Return--"),
        ("continue", r"tensor\("),
    ]:
        prompt = cell.locator(".jp-Stdin-input")
        expect(prompt).to_have_count(1)
        prompt.fill(command)
        prompt.press("Enter")
        expect(cell.locator(".jp-OutputArea")).to_contain_text(re.compile(answer))
