import subprocess
import sys

import pytest

from tritonlab.answers.magics import as_python, script_as_python


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("!pip install triton\n%load_ext autoreload\nx = 1", "pass\npass\nx = 1"),
        ("\n\n%%time\nx = 1", "\n\npass\nx = 1"),
        ("%%capture out\nx = 1", "pass\nx = 1"),
        ("%%timeit\nx = 1", ""),
        ("%%bash\nls", ""),
        ("files = !ls\nt = %timeit -o f()\nx = 1", "pass\npass\nx = 1"),
        ("tl.load?\n??tl.store\nx = 1", "pass\npass\nx = 1"),
        ("def f():\n    %time g()\n    return 1", "def f():\n    pass\n    return 1"),
        ("!echo it's (open\nx = 1", "pass\nx = 1"),
        ("!pip install \\\n  --quiet \\\n  triton\nx = 1", "pass\n\n\nx = 1"),
        ("!pip install \\", "pass"),
        ("%ls\nx = (a\n%b)\ns = '''\n!not a magic\n'''", "pass\nx = (a\n%b)\ns = '''\n!not a magic\n'''"),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
        ("%ls\nx = = 1", "pass\nx = = 1"),
    ],
)
def test_magics_go_and_every_other_line_stays_where_it_was(cell, python):
    assert as_python(cell) == python


@pytest.mark.parametrize(
    "script",
    [
        "x = a\n/ b",
        "x = a\n, b",
        "mask = ???",
        "  x = 1",
        "x = 'open",
        "if x:\n    a\n  b",
        "x\0 = 1",
        '=%"""',
    ],
)
def test_a_syntax_error_is_left_for_python_to_report(script):
    assert script_as_python(script) == script


def test_magics_between_lines_of_code_are_all_skipped():
    assert as_python("%time x = 1\ny = 2\n" * 100) == "pass\ny = 2\n" * 100


def test_a_long_run_of_magics_is_skipped_whole():
    assert as_python("!pip install one\n" * 1000 + "x = 1") == "pass\n" * 1000 + "x = 1"


def test_a_script_needs_none_of_jupyter(tmp_path):
    (tmp_path / "answer.py").write_text("x = = 1")
    code = (
        "import pathlib, sys\n"
        "sys.modules.update(IPython=None, nbformat=None, traitlets=None, nbgrader=None)\n"
        "from tritonlab.answers import answer_file, magics\n"
        "print(magics.script_as_python(*answer_file.read_answer(pathlib.Path(sys.argv[1])).cells))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "answer.py"]) == b"x = = 1\n"
