import pytest
from playwright.sync_api import expect

from tests.browser.lab import slide

pytestmark = pytest.mark.slow


def test_rounds_widget(notebook):
    widget = notebook.widget("rounds-widget")
    expect(widget).to_contain_text("changes 1.0 of the 128 bits")
    slide(widget, "rounds", "10")
    expect(widget).to_contain_text("0.7741")
    widget.get_by_role("button", name="seed").click()
    expect(widget).to_contain_text("seed 53")


def test_mask_widget(notebook):
    widget = notebook.widget("mask-widget")
    widget.get_by_role("button", name="lane numbers").click()
    expect(widget).to_contain_text("repeats every 8 elements")
    slide(widget, "BLOCK_SIZE", "4")
    expect(widget.locator(".tl-figure .masked")).to_have_count(16)
    slide(widget, "p", "0.0")
    expect(widget).to_contain_text("32 of 32 kept")


def test_seeding_widget(notebook):
    widget = notebook.widget("seeding-widget")
    widget.get_by_role("button", name="seed + pid").click()
    expect(widget).to_contain_text("moved left by a block")
    expect(widget.locator(".tl-figure").last).to_contain_text("matches 100%")
    expect(widget.locator(".tl-figure").first).not_to_contain_text("matches 100%")


def test_draws_of_the_buggy_kernel(notebook):
    widget = notebook.widget("dither-symptom")
    expect(widget.locator(".tl-figure .twice")).to_have_count(24)
    expect(widget.locator(".tl-figure .masked")).to_have_count(12)
    widget.locator(".tl-figure .twice").first.hover()
    expect(widget.locator(".tl-tip")).to_contain_text("also drawn by program 1, lane 0")
    expect(widget.locator(".tl-figure .linked")).to_have_count(2)
    widget.get_by_label("program", exact=True).fill("3")
    expect(widget.locator(".tl-figure")).not_to_contain_text("program 0")
    expect(widget.locator(".tl-figure .twice")).to_have_count(6)


def test_a_blank_copy_runs_to_the_end(notebook):
    expect(notebook.cell("draws-dropout_fast")).to_contain_text("Nothing to draw yet")
