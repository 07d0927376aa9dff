"""Imports point one way, in every folder of the package, wherever in a file they stand."""

import ast
import functools
import graphlib
import re
import subprocess
import sys
import tomllib
from importlib.util import resolve_name

import pytest
import yaml

from tests.answers import ROOT

#: Each may import only from the lines above its own.
LAYERS = [
    "layout systems units",
    "files role course_code",
    "runtime sandbox mcmc",
    "answers pytest_plugin inductor",
    "exercises",
    "references",
    "checking",
    "benchmarks sweep",
    "capstone testing",
    "widgets",
    "notebook",
    "course",
    "authoring doctor colab",
    "cli",
    "__main__",
]
FOLDERS = sorted(
    ".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "tritonlab").rglob("__init__.py")
)


@functools.cache
def modules():
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "tritonlab").rglob("[!.]*.py")
        if ".ipynb_checkpoints" not in path.parts
    }


def imported_by(path):
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{module}.{alias.name}" if f"{module}.{alias.name}" in modules() else module


@functools.cache
def imports():
    return {(module, used) for module, path in modules().items() for used in imported_by(path)}


def imports_within(folder):
    """Each import between two of a folder's entries, as their names and the modules that do it."""
    for pair in imports():
        if all(module.startswith(f"{folder}.") for module in pair):
            user, used = (module.removeprefix(f"{folder}.").partition(".")[0] for module in pair)
            if user != used:
                yield user, used, pair


def lesson_of(module):
    return (found := re.search(r"\.(lesson_\d\d)", module)) and found[1]


def test_every_part_of_the_package_has_a_layer_and_keeps_to_it():
    level = {name: index for index, line in enumerate(LAYERS) for name in line.split()}
    assert {module.split(".")[1] for module in modules() if "." in module} == level.keys()
    assert [pair for user, used, pair in imports_within("tritonlab") if level[used] >= level[user]] == []


@pytest.mark.parametrize("folder", FOLDERS[1:])
def test_a_folder_has_no_import_cycle(folder):
    sorter = graphlib.TopologicalSorter()
    for user, used, _ in imports_within(folder):
        sorter.add(user, used)
    sorter.prepare()


def test_only_a_lesson_imports_what_is_its_own():
    """A hand-out leaves out whole lessons."""
    strangers = [(user, used) for user, used in imports() if lesson_of(used) not in (None, lesson_of(user))]
    assert [
        pair for pair in strangers if (pair[0].split(".")[1], lesson_of(pair[1])) != ("capstone", "lesson_16")
    ] == []


def test_only_lesson_16_imports_the_capstone():
    users = {user for user, used in imports() if used.startswith("tritonlab.capstone")}
    assert [user for user in users if ".capstone" not in user and lesson_of(user) != "lesson_16"] == []


def test_the_package_imports_no_reference_and_no_test_tool_and_only_the_runtime_knows_tritons_insides():
    for user, used in imports():
        assert used.partition(".")[0] not in ("kernels_ref", "tests", "scripts", "unittest"), user
        if used.startswith("triton.") and used not in ("triton.language", "triton.testing"):
            assert user.startswith("tritonlab.runtime."), user


def test_the_command_line_and_nbgraders_extensions_start_without_torch():
    names = ("cli", "course.configuration", "course.exchange", "course.formgrader", "course.reports.export")
    code = f"import sys, {', '.join(f'tritonlab.{name}' for name in names)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_conda_and_pip_ask_for_the_same_course():
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    pip = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    in_conda = (
        need.partition(";")[0]
        .replace("torch", "pytorch")
        .replace("matplotlib", "matplotlib-base")
        .replace("msgpack", "msgpack-python")
        for need in pip
        if not need.startswith("copydetect")  # environment.yml leaves it to pip.
    )
    assert [need for need in in_conda if need not in conda] == []
