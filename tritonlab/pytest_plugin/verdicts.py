"""Fails a test whose kernel has a fault, and skips one that only this machine cannot run."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from tritonlab.pytest_plugin.catching import is_expected
from tritonlab.runtime.errors import NO_GPU, MachineLimitError
from tritonlab.runtime.recording import Site
from tritonlab.runtime.suite import modes, process
from tritonlab.runtime.suite.launches import Incident, log

_PREFIX = "tritonlab: "
_RUNNERS = tuple(
    f"{os.sep}{name}" for name in (f"_pytest{os.sep}", f"unittest{os.sep}", "threading.py", "thread.py")
)
_CALLS_SHOWN = 4
#: How our stand-in and PyTorch's builds say that there is no GPU.
_NO_CUDA = re.compile(
    rf"{re.escape(NO_GPU)}|not compiled with CUDA|not linked with support for cuda|CUDA without ATen_cuda|"
    r"No CUDA GPUs|no NVIDIA driver|no CUDA-capable|CUDA driver version|'torch._C' has no attribute '_cuda|"
    r"No viable backend for scaled_dot_product_attention"
)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _place(site: Site) -> str:
    relative = os.path.relpath(site.file)
    return f"{site.file if relative.startswith('..') else relative}:{site.line}"


def _describe(incident: Incident, *, was_caught: bool) -> str:
    error = incident.error
    own = itertools.takewhile(
        lambda site: not any(part in site.file for part in _RUNNERS), incident.calls[::-1]
    )
    calls = list(own)[::-1]
    if len(calls) > _CALLS_SHOWN:
        del calls[1 : 1 - _CALLS_SHOWN]
    sites = dict.fromkeys([*calls, *filter(None, [error.site])])
    parts = [
        f"{error.headline}, at {_place(error.site)}" if error.site else error.headline,
        "\n".join(f"{_place(site)}\n    {site.code}" for site in sites),
        error.message,
        "The code around the launch caught this error, but the fault is still there." * was_caught,
    ]
    return "\n\n".join(filter(None, parts))


def _fault(incidents: list[Incident], raised: BaseException | None) -> str:
    for incident in incidents:
        if isinstance(incident.error, MachineLimitError):
            return ""  # What comes after it may be its doing.
        is_raised = any(incident.raised is error for error in _chain(raised))
        if incident.raised is raised or not is_expected(incident):
            return _describe(incident, was_caught=not is_raised)
    return ""


def _limit(incidents: list[Incident], raised: BaseException | None) -> str:
    for error in (*(incident.error for incident in incidents), *_chain(raised)):
        if isinstance(error, MachineLimitError):
            return _PREFIX + error.message + (f" ({_place(error.site)})" if error.site else "")
        if _NO_CUDA.search(said := str(error).partition("\n")[0]) and not said.startswith("assert "):
            return f"{_PREFIX}This uses a part of CUDA that is not stood in for: {said.partition('. ')[0]}."
    return ""


def _take_incidents() -> list[Incident]:
    incidents, log.incidents = log.incidents, []
    return incidents


class Verdicts:
    def __init__(self, header: str) -> None:
        self.header = header

    def pytest_report_header(self) -> str:
        return self.header

    def pytest_runtest_logstart(self) -> None:
        process.begin_test()

    # Innermost, so that `xfail` acts on what this decides.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo
    ) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "setup" and report.passed:
            return report  # What a fixture swallowed counts against the test itself.
        incidents, raised = _take_incidents(), call.excinfo and call.excinfo.value
        if fault := _fault(incidents, raised):
            failure = pytest.CallInfo.from_call(lambda: pytest.fail(fault, pytrace=False), call.when).excinfo
            report.outcome, report.longrepr = "failed", item.repr_failure(failure)  # type: ignore[arg-type]
            if raised is None or isinstance(raised, pytest.skip.Exception):
                call.excinfo = failure
        elif limit := _limit(incidents, raised):
            report.outcome, report.longrepr = "skipped", (str(item.path), (item.location[1] or 0) + 1, limit)
        elif report.failed and modes.hints:
            report.sections.append(("tritonlab", "\n".join(modes.hints.values())))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        raised = report.call.excinfo.value if report.failed else None
        # At import a suite may try a kernel, to learn what the card can do.
        incidents = [
            incident
            for incident in _take_incidents()
            if incident.raised is raised
            or not (incident.a_gpu_raises_too or incident.error.cause == "machine")
        ]
        if fault := _fault(incidents, raised):
            report.outcome, report.longrepr = "failed", fault
        elif limit := _limit([], raised):
            report.outcome, report.longrepr = "skipped", (str(collector.path), 1, limit)
        return report

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """pytest gives the reasons for skips only on request, and no header with `-q`."""
        if not terminalreporter.showheader:
            terminalreporter.write_line(self.header)
        reasons = Counter(str(report.longrepr[-1]) for report in terminalreporter.stats.get("skipped", []))
        ours = {reason: times for reason, times in reasons.items() if reason.startswith(_PREFIX)}
        if ours and not terminalreporter.hasopt("s"):
            terminalreporter.section("skipped, since they need a real GPU")
            for reason, times in ours.items():
                terminalreporter.write_line(f"[{times}] {reason.removeprefix(_PREFIX)}")
