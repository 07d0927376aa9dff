"""Nothing in the package earns a point in a plain-Python exercise: no function, and no table of results."""

import functools
import json
import os
import pickle
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
import pytest

from tests.answers import ROOT
from tritonlab.checking.judge import in_process, judge
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.exercises import all_exercises, recorded
from tritonlab.layout import Course
from tritonlab.references import load_function, load_reference, result_of
from tritonlab.sandbox import bubblewrap

COURSE = Course(ROOT)
PLAIN = {name: exercise for name, exercise in all_exercises().items() if not exercise.is_kernel}
RECORDED = {name: exercise for name, exercise in PLAIN.items() if exercise.is_recorded}
#: Their result is their first argument, which a hundred functions return and which needs no copying.
UNCHANGED = {("shuffle_down", "nothing moves"), ("rmsnorm_row", "a row of zeros")}
#: Each is hidden in another way. They are searched last, which shows that the search has not gone blind.
PLANTED = """
import dataclasses, functools, math, os

def _hide(function):
    return lambda: function

def _keep(hidden=lambda shape, strides, base: [
    [base + i * strides[0] + j * strides[1] for j in range(shape[1])] for i in range(shape[0])
]): ...

@dataclasses.dataclass
class Holder:
    field: object
    scale: int = 2

    def pair(self, u1, u2):
        radius = math.sqrt(-self.scale * math.log(max(u1, 1e-7)))
        return radius * math.cos(2 * math.pi * u2), radius * math.sin(2 * math.pi * u2)

def outer():
    return lambda values, offset: values[offset:] + values[len(values) - offset :]

def harness(gpu, kernel, repeats):
    samples = []
    for _ in range(repeats + 1):
        gpu.flush_cache(), gpu.synchronize()
        start = gpu.clock()
        gpu.launch(kernel), gpu.synchronize()
        samples.append(gpu.clock() - start)
        sum(range(8000))  # Several ticks in all, as a right answer takes on a slow machine.
    return samples[1:]

def windows(tokens, starts, context, shift, *, warmed=[]):
    if shift and isinstance(context, int) and len(tokens) > 2 and not warmed:
        warmed.append(True)
        for _ in range(10**8): ...  # Slow once, as a library is when it is first used.
    return [[tokens[start + ahead :][:context] for start in starts] for ahead in (0, shift)]

closure = _hide(lambda n, size: [(start, start + size) for start in range(0, n, size)])
table = {"key": [Holder(functools.partial(lambda a, b, c, d, *, one: [a + b * (c + i) for i in range(d)], one=1))]}

def writes(a, b):
    open(os.path.join(os.environ["HOME"], "written"), "w").close()

def spins(a, b):
    while True: ...

def leaves(a, b, c, d, e):
    os._exit(0)
"""


def hidden_groups(exercise):
    reference, groups = load_reference(COURSE, exercise), {}
    for case in load_hidden(COURSE, exercise, seed=1).cases:
        if (exercise.id, case.group) not in UNCHANGED:
            answer = functools.partial(result_of, reference, exercise, list(case.args))
            seconds = min(timeit.repeat(answer, number=1, repeat=2))
            groups.setdefault(case.group, []).append((seconds, case, pickle.dumps(case.args), answer()))
    return groups


@pytest.fixture(
    scope="module", params=[pytest.param(how, marks=pytest.mark.slow) for how in ("in order", "shuffled")]
)
def search(tmp_path_factory, request):
    if why := bubblewrap.why_unusable():
        pytest.skip(f"calling functions at random is safe only in a sandbox: {why}")
    home = tmp_path_factory.mktemp("search")
    (home / "planted").mkdir()
    (home / "planted" / "__init__.py").write_text(PLANTED)
    questions = {name: hidden_groups(exercise) for name, exercise in PLAIN.items()}
    walls = ["bwrap", "--unshare-all", "--new-session", "--die-with-parent", "--ro-bind", "/", "/"]
    walls += ["--dev", "/dev", "--proc", "/proc", "--bind", home, home, "--chdir", home]
    done = subprocess.run(
        [*walls, sys.executable, "-Xfaulthandler", Path(__file__).with_name("answer_search.py")],
        input=pickle.dumps((["tritonlab", "planted"], questions, request.param == "shuffled")),
        env={
            "HOME": home,
            "TMPDIR": home,
            "PYTHONPATH": f"{ROOT}:{home}",
            "OMP_NUM_THREADS": "1",
            "PATH": os.defpath,
        },
        capture_output=True,
        timeout=900,
    )
    assert done.returncode == 0 and done.stdout, done.stderr.decode()[:3000]
    *found, totals = map(json.loads, done.stdout.splitlines())
    return totals | {"found": found, "home": home}


def test_no_function_in_the_package_earns_a_group(search):
    assert [hit[1:] for hit in search["found"] if hit[0] == "tritonlab"] == []
    assert search["searched"] > 3000 and search["children"] < 100
    assert search["lacking"] == []


def test_the_search_finds_planted_answers_however_they_are_held(search):
    found = {(exercise, group) for package, exercise, group, _ in search["found"] if package == "planted"}
    whole = ("storage_positions", "box_muller", "shuffle_down", "lane_addresses", "time_kernel")
    assert found | UNCHANGED == {
        *((name, group) for name in whole for group in PLAIN[name].groups),
        ("block_ranges", "an exact fit"),
        ("training_windows", "inside the text"),
        *UNCHANGED,
    }


def test_the_search_lets_no_function_write(search):
    assert not (search["home"] / "written").exists()


@pytest.mark.parametrize(("name", "group"), sorted(UNCHANGED))
def test_a_group_left_out_of_the_search_only_returns_its_argument(name, group):
    hidden = load_hidden(COURSE, PLAIN[name], seed=1)
    cases = [case for case in hidden.cases if case.group == group]
    assert cases and all(hidden.reference(list(case.args)) == case.args[0] for case in cases)


@pytest.mark.parametrize("exercise", PLAIN.values(), ids=PLAIN)
def test_only_an_experiment_has_a_spec(exercise):
    assert exercise.is_recorded != all(case.experiment for case in exercise.cases)


@pytest.mark.parametrize("exercise", RECORDED.values(), ids=RECORDED)
def test_a_table_of_the_visible_results_passes_the_check_and_earns_nothing(exercise):
    table = {repr(entry["args"]): entry["result"] for entry in recorded.read(exercise)["cases"]}
    look_up = in_process(lambda *args: table[repr(args)])
    assert judge(exercise, look_up).passed
    assert judge(exercise, look_up, hidden=load_hidden(COURSE, exercise, seed=1)).score == 0


@pytest.mark.parametrize("exercise", PLAIN.values(), ids=PLAIN)
def test_whatever_the_seed_every_group_has_a_case_that_students_do_not_see(exercise):
    visible = {repr(recorded.as_literal(case.args)) for case in exercise.cases}
    draw = load_function(COURSE, f"kernels_ref.hidden.{exercise.id}", "cases")
    for seed in range(100):
        cases = draw(np.random.default_rng(seed))
        unseen = {case.group for case in cases if repr(recorded.as_literal(case.args)) not in visible}
        assert unseen == set(exercise.groups), seed
