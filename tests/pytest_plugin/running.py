"""Runs pytest in a process and a folder of its own, as a user would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tests.answers import ROOT

SUITES = Path(__file__).with_name("suites")


class Result(NamedTuple):
    code: int
    output: str
    #: By a test's name: "passed", "failure", "error", "skipped" or "xfail", and what the report says.
    tests: dict[str, tuple[str, str]]

    def with_outcome(self, outcome):
        return {name for name, (found, _) in self.tests.items() if found == outcome}


def run_pytest(folder, *arguments, **environment):
    shutil.copytree(SUITES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    paths = [str(folder), str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tritonlab.pytest_plugin", "--junitxml=report.xml", *arguments],
        cwd=folder, capture_output=True, text=True,
        env=inherited | {"PYTHONPATH": os.pathsep.join(paths), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | environment,
    )  # fmt: skip
    tests, report = {}, folder / "report.xml"
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        verdict = next(iter(case), ElementTree.Element("passed"))
        outcome = "xfail" if verdict.get("type") == "pytest.xfail" else verdict.tag
        tests[case.get("name")] = outcome, verdict.text or ""
    return Result(done.returncode, done.stdout + done.stderr, tests)
