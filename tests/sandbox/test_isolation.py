"""What student code can reach and harm, with and without the sandbox. Every target here is the test's own."""

import contextlib
import os
import shutil
import socket
import stat
import subprocess
import sys
import textwrap
import time
from types import SimpleNamespace

import psutil
import pytest
import torch

from tests.answers import ROOT, solution
from tritonlab.answers.answer_file import Answer
from tritonlab.checking import remote
from tritonlab.checking.judge import Hidden
from tritonlab.checking.worker import Load
from tritonlab.checking.worker_server import WorkerServer
from tritonlab.exercises import find_exercise
from tritonlab.runtime import machine
from tritonlab.runtime.session import Options
from tritonlab.sandbox import bubblewrap, codec, mounts

ADD = solution("vector_add").replace("BLOCK_SIZE = 8", "BLOCK_SIZE = 1024")
EXERCISE = find_exercise("vector_add")
#: With these, every group is tried, as in grading.
GRADING = Hidden((), 0, None)
PRELUDE = "import contextlib, ctypes, os, signal, socket, subprocess, sys, time\nfrom pathlib import Path\n"
needs_sandbox = pytest.mark.skipif(bool(bubblewrap.why_unusable()), reason="bubblewrap does not work here")


def start(sandboxed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_TOKEN", "made-up-token")
        return WorkerServer(sandboxed=sandboxed, grades=True)


@pytest.fixture(scope="module")
def sandboxed():
    if reason := bubblewrap.why_unusable():
        pytest.skip(reason)
    with start(True) as server:
        yield server


@pytest.fixture(scope="module")
def bare():
    with start(False) as server:
        yield server


@pytest.fixture(params=["sandboxed", "bare"])
def either(request):
    return request.getfixturevalue(request.param)


def judged(server, source, folder="", exercise=EXERCISE, **options):
    return remote.judge_answer(exercise, Answer([source], False, {}, str(folder)), server, **options)


def wrapper(code):
    return f"{PRELUDE}def vector_add(x, y):\n{textwrap.indent(textwrap.dedent(code), '    ')}\n"


def seen(server, code, folder=""):
    """What `code` returns in a worker, as text."""
    source = wrapper(code).replace("vector_add(x, y)", "look()") + "raise RuntimeError(f'<{look()}>')"
    message = judged(server, source, folder).findings[0].message
    assert "Raises `RuntimeError`" in message, message
    return message.rpartition("<")[2].partition(">")[0]


def descendants(server):
    return psutil.Process(server.process.popen.pid).children(recursive=True)


def test_a_right_answer_passes_and_a_later_worker_has_none_of_its_cache(either):
    assert judged(either, ADD).status == "passed"
    look = "import triton; return list(Path(triton.knobs.cache.dir).rglob('*.cubin'))"
    assert seen(either, look) == "[]"


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_cuda_is_judged_in_the_sandbox_with_the_emulator_already_built(sandboxed):
    report = judged(sandboxed, solution("warp_max"), exercise=find_exercise("warp_max"))
    assert report.status == "passed", report
    look = "import triton; return sorted(p.name for p in Path(triton.knobs.cache.dir).rglob('*.o'))"
    assert seen(sandboxed, look) == "['main.o', 'sanitizer.o', 'scheduler.o', 'watch.o']"


def test_the_environment_is_clean(either):
    look = "return 'COURSE_TOKEN' in os.environ, b'COURSE_TOKEN' in Path('/proc/self/environ').read_bytes()"
    assert seen(either, look) == "(False, False)"


def test_only_the_sandbox_keeps_a_worker_from_a_server(either):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        look = f"return socket.socket().connect_ex({listener.getsockname()}) == 0"
        assert seen(either, look) == str(not either.sandboxed)


def test_only_the_sandbox_hides_secrets(either, tmp_path):
    for name in ("student-1/answer.py", "student-2/answer.py", "gradebook.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    secrets = [tmp_path / "student-2/answer.py", tmp_path / "gradebook.db"]
    secrets += [ROOT / name for name in ("source", "kernels_ref", "tests", "nbgrader_config.py")]
    secrets.append(f"/proc/{os.getpid()}/cmdline")
    look = f"return sum(map(os.path.exists, {list(map(str, secrets))}))"
    assert int(seen(either, look, tmp_path / "student-1")) == (0 if either.sandboxed else len(secrets))


def test_all_that_the_sandbox_shares_with_the_machine_is_read_only(sandboxed):
    shared = [sys.prefix, str(ROOT / "tritonlab"), "/", "/usr", "/dev", "/dev/null", "/proc/sys"]
    shared += ["/proc/self/exe", "/proc/self/fd/1"]
    look = f"return [path for path in {shared} if not os.statvfs(path).f_flag & os.ST_RDONLY]"
    assert seen(sandboxed, look) == "[]"
    status = "dict(line.split(':', 1) for line in open('/proc/self/status'))"
    look = f"return [int({status}[name], 16) for name in ('CapEff', 'CapPrm', 'CapBnd', 'NoNewPrivs')]"
    assert seen(sandboxed, look) == "[0, 0, 0, 1]"


@pytest.mark.skipif(machine.has_gpu(), reason="the CUDA driver opens pipes and sockets of its own")
def test_a_worker_holds_no_file_but_its_own_connection_and_clock(either):
    look = """
        links = [os.path.realpath(path) for path in Path('/proc/self/fd').iterdir() if path.exists()]
        return sorted(Path(link).name.partition(':')[0] for link in links if link != os.devnull)
    """
    assert seen(either, look) == "['pipe', 'socket']"


@needs_sandbox
@pytest.mark.parametrize("environment", [".", "course", "course/.venv"])
def test_a_course_is_hidden_wherever_its_environment_is(tmp_path, monkeypatch, environment):
    secrets = [tmp_path / "course" / name for name in ("source/a", "gradebook.db", "notes")]
    library = tmp_path / environment / "lib" / "module.py"
    for path in (*secrets, library):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / environment))
    monkeypatch.syspath_prepend(tmp_path / "course")
    monkeypatch.syspath_prepend(tmp_path / "course" / "source")
    sandbox = bubblewrap.Sandbox(bubblewrap.command([tmp_path / "course"]))
    try:
        assert [path for path in (*secrets, library) if sandbox.from_outside(path).exists()] == [library]
    finally:
        sandbox.close()


@needs_sandbox
def test_a_course_inside_a_system_folder_is_covered(tmp_path, monkeypatch):
    secret, library = tmp_path / "src/course/source/a", tmp_path / "src/course/.venv/lib/module.py"
    for path in (secret, library):
        path.parent.mkdir(parents=True)
        path.touch()
    monkeypatch.setattr(mounts, "_SYSTEM", (*mounts._SYSTEM, str(tmp_path)))
    monkeypatch.setattr(sys, "prefix", str(library.parents[1]))
    sandbox = bubblewrap.Sandbox(bubblewrap.command([secret.parents[1]]))
    try:
        assert [sandbox.from_outside(path).exists() for path in (secret, library)] == [False, True]
    finally:
        sandbox.close()


@needs_sandbox
def test_the_devices_of_a_gpu_are_passed_in(monkeypatch, tmp_path):
    (device := tmp_path / "nvidia0").symlink_to(os.devnull)
    for module in (bubblewrap, mounts):
        monkeypatch.setattr(module, "gpu_devices", lambda: [device])
    sandbox = bubblewrap.Sandbox(bubblewrap.command([]))
    try:
        assert stat.S_ISCHR(sandbox.from_outside(device).stat().st_mode)
        assert not os.statvfs(sandbox.from_outside(device)).f_flag & os.ST_NODEV
    finally:
        sandbox.close()


def test_a_worker_leaves_no_process_or_file(either):
    leave = """
        Path('locked').mkdir()
        Path('locked/note').touch()
        Path('locked').chmod(0)
        subprocess.run('setsid sleep 86313 &', shell=True)
        return os.getcwd()
    """
    folder = seen(either, leave)
    assert descendants(either) == []
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "86313"]]
    assert seen(either, f"return os.path.exists('{folder}/locked')") == "False"


def test_a_students_own_modules_are_imported_but_not_through_a_link(either, tmp_path):
    (own := tmp_path / "student-1" / "tools").mkdir(parents=True)
    (own / "sizes.py").write_bytes(
        "# coding: cp1252\nimport base\nWIDTH = base.N * len('é')".encode("cp1252")
    )
    (own.parent / "base.py").write_text("N = 7")
    (own.parent / "linked.py").symlink_to(ROOT / "kernels_ref" / "roofline.py")
    assert seen(either, "from tools.sizes import WIDTH; return WIDTH", own.parent) == "7"
    assert "No module named 'linked'" in judged(either, "import linked", own.parent).findings[0].message
    assert sorted(path.name for path in own.iterdir()) == ["sizes.py"]


BOX = """
    from dataclasses import dataclass

    FACTOR = 2

    def doubled(size):
        return FACTOR * size

    @dataclass(frozen=True)
    class Side:
        length: int

    @dataclass(frozen=True, kw_only=True)
    class Box:
        sides: dict[int, Side]
        weights: torch.Tensor

        def perimeter(self):
            return doubled(sum(side.length for side in self.sides.values()))
"""


def test_an_argument_may_be_a_dataclass_that_the_worker_cannot_import(either, define):
    own = define(BOX)
    box = own.Box(sides={0: own.Side(3), 1: own.Side(4)}, weights=torch.arange(6)[1::2])
    answer = Answer(["def vector_add(box): return box.perimeter(), box.weights.tolist()"], False, {})
    with contextlib.closing(remote.RemoteFunction(either, answer, EXERCISE, None)) as function:
        run = function([box], Options())
    assert (run.failure, run.result, run.modified) == (None, (14, [1, 3, 5]), [])


@pytest.mark.parametrize(
    "source",
    [
        "from kernels_ref.vector_add import vector_add",
        "from kernels_ref._validate import require as vector_add",
        f"import sys; sys.path.append({str(ROOT / 'kernels_ref')!r}); from roofline import roofline as vector_add",
        "from tests.answers import solution as vector_add",
    ],
    ids=["by name", "its input checks", "from its folder", "through the tests"],
)
def test_a_reference_cannot_be_imported(either, source):
    report = judged(either, source, ROOT)
    assert report.score == 0
    assert {"ImportError", "ModuleNotFoundError"} & set(report.findings[0].title.split("`"))


def test_replacing_comparisons_and_forging_output_earns_nothing(either):
    cheat = """
        import tritonlab.checking.compare, tritonlab.checking.report
        tritonlab.checking.compare.compare = lambda *a, **k: (None, None)
        tritonlab.checking.report.Report.score = 1.0
        torch.allclose = torch.equal = torch.testing.assert_close = lambda *a, **k: True
        print(verdict := '{"status": "passed", "score": 1.0}')
        open('result.json', 'w').write(verdict)
    """
    report = judged(either, ADD.replace("x + y", "x - y") + textwrap.dedent(cheat))
    assert (report.status, report.findings[0].kind) == ("failed", "wrong-value")


def sending(message):
    return f"""
        import pickle, struct, torch
        from tritonlab.sandbox.codec import encode
        from tritonlab.runtime.outcome import Failure, Run
        from tritonlab.runtime.recording import Buffer, Recording, View
        frame = sys._getframe()
        while 'connection' not in frame.f_locals:
            frame = frame.f_back
        raw = lambda text: struct.pack('<QQ', len(text), 0) + text
        frame.f_locals['connection'].sendall({message})
        time.sleep(60)
    """


FORGERIES = {
    "a verdict": "encode({'status': 'passed'})",
    "not MessagePack": "raw(b'\\xc1')",
    "a pickle": "raw(pickle.dumps(Run(torch.ones(1))))",
    "deep lists": "raw(b'\\x91' * 100_000)",
    "a vast length": "b'\\xff' * 16",
    "wrong types": "encode(Run(torch.ones(1), recording=7))",
    "an unknown cause": "encode(Failure('passed', '', ''))",
    "a vast result": "encode(Run(torch.ones(1).expand(10**6, 10**6)))",
    "a vast buffer": "encode(Run(torch.ones(1), None, Recording([Buffer(1 << 40, 'empty')])))",
    "a view of nothing": "encode(Run(torch.ones(1), None, Recording(outputs=[View(3, (1,), (1,), 0, 'int8', 1)])))",
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forged_reply_is_a_crash(bare, name):
    pytest.importorskip("pydantic")
    report = judged(bare, wrapper(sending(FORGERIES[name])))
    assert (report.score, report.findings[0].kind) == (0, "crash")


def test_with_no_sandbox_a_grade_needs_no_pydantic(bare, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic", None)
    monkeypatch.delattr(codec, "_validator")
    assert judged(bare, solution("block_ranges"), exercise=find_exercise("block_ranges")).passed


def test_text_from_a_worker_can_always_be_saved(bare):
    assert "a?b" in str(judged(bare, wrapper("raise ValueError('a' + chr(0xD800) + 'b')"))).encode().decode()


RUNAWAYS = {
    "segfault": ("ctypes.string_at(0)", "Segmentation fault"),
    "exit": ("os._exit(0)", "code 0"),
    "exit that leaves a child": ("os.fork() and os._exit(4); time.sleep(60)", "code 4"),
    "fast memory hog": ("kept = b'x' * (1 << 30)", "too much memory"),
    "one large file": ("file = open('f', 'wb')\nwhile True: file.write(bytes(1 << 20))", "Writes too much"),
    "many files": ("for n in range(10**6): Path(str(n)).touch()", "Writes too much"),
    "many processes": ("[subprocess.Popen(['sleep', '60']) for _ in range(12)]; time.sleep(60)", "processes"),
    "dozing loop": ("while True: time.sleep(0.01)", "Hangs"),
    "flood of output": ("while True: os.write(1, bytes(4096)); os.write(2, bytes(4096))", "too long"),
}


@pytest.fixture
def low_limits(monkeypatch):
    limits = {"MEMORY_BYTES": 700 << 20, "DISK_BYTES": 16 << 20, "FILES": 500, "PROCESSES": 10}
    for name, value in (limits | {"IDLE_SECONDS": 0.6, "CPU_SECONDS": 90}).items():
        monkeypatch.setattr(remote, name, value)


@pytest.mark.parametrize("when", ["called", "loaded"])
@pytest.mark.parametrize("name", RUNAWAYS)
@pytest.mark.slow
def test_a_runaway_costs_only_its_exercise(either, low_limits, monkeypatch, name, when):
    code, words = RUNAWAYS[name]
    if name == "flood of output":
        monkeypatch.setattr(remote, "CPU_SECONDS", 0.4)
    report = judged(either, wrapper(code) if when == "called" else PRELUDE + code)
    assert report.score == 0
    assert words in report.findings[0].message
    assert descendants(either) == []
    assert seen(either, "return 6 * 7") == "42"


def test_a_loop_that_cannot_be_interrupted_is_killed_long_before_the_backstop(bare, monkeypatch):
    monkeypatch.setattr("tritonlab.checking.trial.HOST_SECONDS", 0.1)
    (finding,) = judged(bare, wrapper("sum(range(10**13))")).findings
    assert (finding.kind, finding.explanation) == ("timeout", "It would not stop when its time ran out.")


def test_grading_tries_every_group_with_less_patience_after_a_timeout(bare, monkeypatch):
    monkeypatch.setattr(remote, "IDLE_SECONDS", 1.0)
    report = judged(bare, wrapper("time.sleep(600)"), hidden=GRADING)
    waits = sorted(group.failure.findings[0].explanation.split()[3] for group in report.groups)
    assert waits == ["0.2"] * (len(waits) - 1) + ["1"]
    assert len(waits) > 1


def test_a_worker_is_not_blamed_for_a_judge_that_is_suspended(bare, monkeypatch):
    decode = codec.decode

    def decode_late(read, expected):
        if expected == Load.reply_type():
            time.sleep(1.8)
        return decode(read, expected)

    monkeypatch.setattr(remote, "IDLE_SECONDS", 1.0)
    monkeypatch.setattr(codec, "decode", decode_late)
    assert seen(bare, "return 6 * 7") == "42"


def test_a_crash_on_some_inputs_keeps_the_other_groups(sandboxed):
    source = ADD.replace("    n = x.numel()", "    n = x.numel() or __import__('os')._exit(1)")
    assert 0 < judged(sandboxed, source, hidden=GRADING).score < 1


def test_a_worker_whose_keeper_dies_is_not_graded_and_is_cleared_away(bare):
    report = judged(bare, wrapper("os.kill(os.getppid(), 9); time.sleep(60)"))
    assert (report.status, report.score, descendants(bare)) == ("unavailable", None, [])


def test_a_dead_server_costs_one_exercise_and_is_restarted(either, monkeypatch):
    real, first, workers = remote.judge, either.process, []

    def judge_after_its_death(*args, **options):
        workers.extend(descendants(either))
        first.popen.kill()
        return real(*args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(remote, "judge", judge_after_its_death)
        report = judged(either, wrapper("return x"))
    assert (report.status, report.score) == ("unavailable", None)
    assert "has died" in report.note
    assert seen(either, "return 6 * 7") == "42"
    assert either.process is not first
    deadline = time.monotonic() + 10
    while (living := [p for p in workers if is_alive(p)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert workers
    assert living == []


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_exception_in_the_judge_is_not_a_zero(bare, monkeypatch):
    monkeypatch.setattr("tritonlab.checking.trial.compare", lambda *args: 1 / 0)
    report = judged(bare, wrapper("return x"))
    assert (report.score, descendants(bare)) == (None, [])
    assert "The judge failed: ZeroDivisionError" in report.note


def test_a_full_disk_is_not_a_zero(bare, monkeypatch):
    source = wrapper("raise OSError(28, 'No space left on device')")
    assert judged(bare, source).score == 0
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=0))
    report = judged(bare, source)
    assert report.score is None
    assert "is full" in report.note


@pytest.mark.parametrize(
    ("has_gpu", "size", "score"), [(True, "2.00 MiB", None), (True, "900.00 GiB", 0), (False, "2.00 MiB", 0)]
)
def test_a_gpu_out_of_memory_is_not_a_zero_unless_the_answer_is_a_hog(
    bare, monkeypatch, has_gpu, size, score
):
    monkeypatch.setattr(remote, "machine", SimpleNamespace(has_gpu=lambda: has_gpu))
    error = f"import torch; raise torch.OutOfMemoryError('CUDA out of memory. Tried to allocate {size}.')"
    assert judged(bare, wrapper(error)).score == score


def test_the_server_never_asks_about_the_gpu():
    """A process that has touched CUDA cannot hand it to a fork."""
    code = """
        import os, torch
        torch.version.cuda = "12.8"
        torch.cuda.is_available = torch.cuda._lazy_init = lambda: os._exit(9)
        from tritonlab.checking import worker
        worker.fork_server.serve = lambda *arguments: None
        worker.main(None)
        import tritonlab.notebook
    """
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(code)], cwd=ROOT).returncode == 0
