import pytest


@pytest.fixture(scope="module")
def notebook(lab, request):
    """The blank edition of the lesson that this folder tests, in JupyterLab, after Run All."""
    lesson = request.path.parent.name.removeprefix("lesson_").replace("_", "-")
    with lab.open_in_shared_page(f"work/{lesson}/{lesson}.ipynb") as opened:
        opened.run_all()
        yield opened
