"""Takes the README's two pictures in JupyterLab: python -m scripts.screenshots"""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.answers import ROOT
from tests.browser.lab import running_lab, slide
from tests.browser.test_course import ADD
from tests.conftest import copy_course

PICTURES = ROOT / "docs" / "pictures"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running_lab(copy_course(Path(folder))) as lab,
        lab.open("work/01-grids-and-masks/01-grids-and-masks.ipynb") as notebook,
    ):
        notebook.page.set_viewport_size({"width": 1130, "height": 1500})
        notebook.run_all()
        view = notebook.widget("scale")
        slide(view, "program", "2")
        slide(view, "step", "2 of 2")
        view.screenshot(path=PICTURES / "ownership.png")

        notebook.run("answer-vector_add", ADD.replace("y_ptr + offsets, mask=mask", "y_ptr + offsets"))
        notebook.run("test-vector_add")
        report = notebook.cell("test-vector_add").locator(".tl-report")
        expect(report).to_contain_text("Reads past the end")
        report.screenshot(path=PICTURES / "named-bug.png")


if __name__ == "__main__":
    main()
