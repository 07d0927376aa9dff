"""Imports point one way, and the package that students install holds no answer."""

import ast
import tomllib

import yaml

from tests.answers import ROOT

ORDER = ["runtime", "exercises", "checking", "widgets", "notebook", "course", "cli"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for path in (ROOT / "tritonlab").rglob("*.py"):
        layer = path.relative_to(ROOT / "tritonlab").parts[0].removesuffix(".py")
        for module in imports(path):
            package, _, rest = module.partition(".")
            assert package != "kernels_ref", path
            assert layer == "runtime" or package != "triton" or rest in ("", "language", "testing"), path
            if package == "tritonlab" and layer in ORDER and (used := rest.partition(".")[0]) in ORDER:
                assert ORDER.index(used) <= ORDER.index(layer), f"{path} imports {module}"


def test_only_its_own_lesson_imports_the_capstone():
    """It draws on every layer up to `notebook`, so none of those may depend on it."""
    for path in (ROOT / "tritonlab").rglob("*.py"):
        if any(module.startswith("tritonlab.capstone") for module in imports(path)):
            assert path.parent.name == "capstone" or path.match("widgets/lesson_16_*.py"), path


def test_conda_and_pip_ask_for_the_same_course():
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    pip = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    in_conda = (
        need.partition(";")[0]
        .replace("torch", "pytorch")
        .replace("matplotlib", "matplotlib-base")
        .replace("msgpack", "msgpack-python")
        for need in pip
    )
    assert [need for need in in_conda if need not in conda] == []
