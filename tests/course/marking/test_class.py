"""Grading a whole class: messy files, regrades, interruptions and clusters."""

import codecs
import contextlib
import json
import shutil
import socket
import sqlite3
import subprocess
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from scripts.demo import submit
from tests.conftest import open_gradebook
from tests.course.small_class import (
    CEILING,
    HALF_RIGHT,
    LESSON,
    automatic_scores,
    cli,
    command,
    contents,
    correct_the_reference,
    enrol,
    run,
)
from tritonlab import role
from tritonlab.cli.grading import _slow
from tritonlab.course.marking import allowance, judge_process, pools, scoring, whole_class
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError


def grade(course, **options):
    outcomes = whole_class.grade(
        course, LESSON, whole_class.students_of(course, LESSON), workers=1, **options
    )
    return {outcome.row.student_id: outcome for outcome in outcomes}


def files_under(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def hand_in_a_mess(course):
    path = submit(course, LESSON, "messy", HALF_RIGHT)
    notebook = json.loads(path.read_text())
    notebook["cells"] = notebook["cells"][1:][::-1] * 2
    notebook["metadata"]["kernelspec"]["name"] = "conda-env-mine-py"
    path.with_name("my work (1).ipynb").write_bytes(codecs.BOM_UTF8 + json.dumps(notebook).encode())
    path.unlink()
    submit(course, LESSON, "a-torn", []).write_text("{")


@pytest.mark.slow
def test_nbgrader_and_tritonlab_agree_on_a_messy_class_and_change_no_original(small):
    hand_in_a_mess(small)
    originals = files_under(small.submitted)
    said, code = run("nbgrader", small, "autograde", LESSON)
    assert code == 0 and "a-torn was not graded" in said, said
    assert automatic_scores(small) == {"a-torn": None, "messy": 1.5}
    by_nbgrader = contents(small)
    said, code = run("tritonlab", small, "grade", LESSON, "--force")
    assert code == 1 and "[2/2] messy: 1.5 of 5, awaiting manual grade" in said, said
    assert contents(small) == by_nbgrader
    assert files_under(small.submitted) == originals


def test_a_regrade_does_only_what_changed_and_keeps_what_a_person_wrote(small, judge_here):
    enrol(small, 2)
    submit(small, LESSON, "odd [x]", [])
    assert [outcome.was_judged for outcome in grade(small).values()] == [True] * 3
    assert automatic_scores(small) == {"odd [x]": 2, "student-0": 2, "student-1": 2}

    written = files_under(small.root / "feedback")
    assert not any(outcome.was_judged for outcome in grade(small).values())
    assert files_under(small.root / "feedback") == written

    with open_gradebook(small) as gradebook:
        notebook = gradebook.find_submission_notebook(LESSON, LESSON, "student-0")
        essay = next(grade for grade in notebook.grades if grade.auto_score is None)
        essay.manual_score, essay.needs_manual_grade = 2.5, False
        next(
            comment for comment in notebook.comments if comment.name == essay.name
        ).manual_comment = "Well put."
        gradebook.db.commit()
    submit(small, LESSON, "student-1", HALF_RIGHT)
    small.notebook(small.submitted / "odd [x]", LESSON).write_text("{")
    outcomes = grade(small)
    assert [name for name, outcome in outcomes.items() if outcome.was_judged] == ["student-1"]
    assert automatic_scores(small) == {"odd [x]": None, "student-0": 2, "student-1": 1.5}
    assert "Well put." in (small.root / "feedback" / "student-0" / LESSON / f"{LESSON}.html").read_text()

    correct_the_reference(small)
    row = grade(small)["student-0"].row
    assert (automatic_scores(small)["student-0"], row.score, row.status) == (1.5, 4, "graded")


def test_a_lost_gradebook_is_written_again_from_the_results(small, judge_here):
    expected = enrol(small, 1)
    grade(small)
    small.gradebook.unlink()
    assert not grade(small)["student-0"].was_judged
    assert automatic_scores(small) == expected


def test_a_held_lock_is_waited_for_and_a_second_run_is_refused(small):
    submit(small, LESSON, "torn", []).write_text("{")
    running = whole_class.grade(small, LESSON, ["torn"])
    holder = sqlite3.connect(small.gradebook, check_same_thread=False)
    holder.execute("BEGIN EXCLUSIVE")
    threading.Timer(6, holder.close).start()
    assert "JSON" in next(running).problems[0]
    with pytest.raises(CourseError, match="is running in this course"):
        grade(small)
    assert "is running in this course" in cli(small, "collect", LESSON, exits=2)
    running.close()


def test_a_judge_that_dies_is_not_a_zero_and_gets_another_try(small, monkeypatch):
    enrol(small, 1)
    with monkeypatch.context() as patch:
        patch.setattr(judge_process, "__name__", "tritonlab.no_such_module")
        outcome = grade(small)["student-0"]
    assert (outcome.row.status, outcome.row.score) == ("not graded", None)
    assert "died twice" in outcome.problems[0] and "no_such_module" in outcome.problems[0]
    assert grade(small)["student-0"].row.score == 2


def test_a_students_own_module_is_part_of_their_answer(small, judge_here):
    edits = [
        ("def block_ranges", "from mine import ceiling\ndef block_ranges"),
        (CEILING, "ceiling(n, block_size)"),
    ]
    module = submit(small, LESSON, "modular", edits).with_name("mine.py")
    for body, is_right in (("n // size", False), ("-(-n // size)", True)):
        module.write_text(f"def ceiling(n, size):\n    return {body}\n")
        assert (grade(small)["modular"].row.score == 2) == is_right


def test_each_gpu_gets_a_judge_and_each_judge_one_gpu(monkeypatch):
    listing = "".join(f"{index}, GPU-{name}, 81559\n" for index, name in enumerate("abc"))
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: subprocess.CompletedProcess(a, 0, listing))
    monkeypatch.setattr(pools, "_BYTES_A_JUDGE", 1)
    monkeypatch.setattr(pools, "_SPARE_BYTES", 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pools.allowance, "cores", lambda: 2)
    assert pools.seats() == ["GPU-a", "GPU-b", "GPU-c"]
    monkeypatch.setattr(pools.allowance, "cores", lambda: 4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,0")
    assert pools.seats() == ["2", "0", "2", "0"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert pools.seats() == [None] * 4


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000", "memory.max": 2**33},
        ),
        (
            "4:memory:/job\n1:cpu,cpuacct:/elsewhere",
            {
                "memory/job/memory.limit_in_bytes": 2**33,
                "cpu,cpuacct/cpu.cfs_quota_us": 250000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_the_number_of_judges_keeps_within_a_containers_limits(tmp_path, monkeypatch, membership, files):
    for name, content in {**files, "membership": membership}.items():
        write_whole(tmp_path / name, f"{content}\n")
    monkeypatch.setattr(allowance, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(allowance, "_GROUPS", tmp_path)
    monkeypatch.setattr(allowance.os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**40))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert (allowance.cores(), allowance.memory(), len(pools.seats())) == (3, 2**33, 2)


def test_slow_submissions_are_named():
    times = {"test-a": {"quick": (1, False), "usual": (2, False), "slow": (40, False), "stuck": (2, True)}}
    assert list(_slow(times)) == [
        "Slow: slow took 40 s on a, where the median is 2 s.",
        "Slow: stuck ran out of time on a.",
    ]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
def test_after_kill_9_a_second_run_gives_the_gradebook_of_an_unbroken_one(small, tmp_path):
    expected = enrol(small, 7, pause=0.3)
    unbroken = Course(shutil.copytree(small.root, tmp_path / "unbroken"))
    assert run("tritonlab", unbroken, "grade", LESSON)[1] == 0

    # The second student's graded notebook appears halfway through writing them down.
    process = command("tritonlab", small, "grade", LESSON, "--workers", 2)
    wait_until(lambda: len(list(small.root.glob("autograded/*/*/*.ipynb"))) >= 2)
    judged = len(list(small.private.glob("results/*/*.json")))
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    assert children and automatic_scores(small) != expected
    wait_until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children), 30)

    said, code = run("tritonlab", small, "grade", LESSON)
    assert code == 0 and 2 <= judged <= said.count("(unchanged)") < 7, said
    assert contents(small) == contents(unbroken)
    assert automatic_scores(small) == expected
    assert len(list(small.root.glob("feedback/*/*/*.html"))) == 7


@pytest.mark.slow
def test_a_dask_cluster_grades_the_class_though_a_worker_is_killed(small, tmp_path):
    pytest.importorskip("distributed")
    expected = enrol(small, 8, pause=1)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{(port := probe.getsockname()[1])}"
    elsewhere = Course(tmp_path)

    with contextlib.ExitStack() as stack:

        def start(module, where, *arguments):
            process = stack.enter_context(command(module, where, *arguments))
            stack.callback(process.kill)
            return process

        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start("distributed.cli.dask_scheduler", elsewhere, "--port", port, *loopback)
        refusal = cli(small, "grade", LESSON, "--scheduler", address, "--wait", 1, exits=2)
        assert "has had no worker for 1 seconds" in refusal
        options = [address, "--nthreads", 1, "--no-nanny", *loopback]
        workers = [start("distributed.cli.dask_worker", elsewhere, *options) for _ in range(2)]
        for worker in workers:
            assert any("Registered to" in line for line in worker.stdout)
        grading = start("tritonlab", small, "grade", LESSON, "--scheduler", address)
        wait_until(lambda: len(list(small.private.glob("results/*/*.json"))) >= 2)
        assert all(psutil.Process(worker.pid).children() for worker in workers), "both have a judge"
        assert psutil.Process(grading.pid).children() == [] and grading.poll() is None
        workers[0].kill()
        said = grading.communicate(timeout=200)[0]

    assert grading.returncode == 0, said
    assert automatic_scores(small) == expected


def test_a_scheduler_that_is_not_there_is_named(small, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(pools, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(CourseError, match=f"No Dask scheduler answers at {address}"):
            next(whole_class.grade(small, LESSON, ["anyone"], scheduler=address))


def test_a_student_whose_writing_fails_halfway_leaves_nothing_in_the_gradebook(
    small, judge_here, monkeypatch
):
    def save_basis(*arguments):
        raise OSError("The disk is full.")

    enrol(small, 1)
    monkeypatch.setattr(scoring, "save_basis", save_basis)
    assert "The disk is full." in grade(small)["student-0"].problems
    assert automatic_scores(small) == {"student-0": None}
    assert role.current() == "reading"
