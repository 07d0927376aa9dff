"""Chooses what a sandboxed worker sees of this machine's files. All of it is read-only."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tritonlab.sandbox.environment import PACKAGE

_SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache",
    "/sys/devices/system/cpu",
)  # fmt: skip
_PARTS_OF_A_PREFIX = ("bin", "include", "lib", "lib64", "libexec", "pyvenv.cfg")
_PATH_VARIABLES = ("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CUDA_HOME", "CUDA_PATH")
#: Named one by one, since any of them may be a link to somewhere else.
_COURSE_SECRETS = (
    "source", "kernels_ref", ".tritonlab", "tests", ".git", "gradebook.db", "submitted", "autograded",
    "feedback", "exchange",
)  # fmt: skip


def gpu_devices() -> list[Path]:
    return [*sorted(Path("/dev").glob("nvidia*")), *Path("/dev").glob("dxg")]  # The second is WSL's.


def _secrets(courses: Iterable[Path]) -> set[Path]:
    roots = list(courses)
    if any((PACKAGE.parent / name).exists() for name in ("kernels_ref", "pyproject.toml")):
        roots.append(PACKAGE.parent)
    inside = [root / name for root in roots for name in _COURSE_SECRETS]
    paths = [Path(os.path.expanduser("~")), *roots, *inside]
    return {path.resolve() for path in paths if os.path.exists(path)} - {Path("/")}


def _prefixes() -> Iterator[Path]:
    """Where Python and the compilers are installed."""
    yield from map(Path, (sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix))
    chosen = [word for name in ("CC", "CXX") for word in shlex.split(os.environ.get(name, ""))[:1]]
    for tool in filter(None, map(shutil.which, [*chosen, "gcc", "g++", "as", "ld", "nm", "addr2line"])):
        folders = (Path(tool).absolute().parent, Path(tool).resolve().parent)
        yield from (folder.parent for folder in folders if folder.name == "bin")


def _needed(secrets: set[Path]) -> set[Path]:
    def holds_a_secret(path: Path) -> bool:
        return any(secret.is_relative_to(path.resolve()) for secret in secrets)

    paths = {*map(Path, _SYSTEM), PACKAGE, Path(sys.executable).resolve()}
    for prefix in set(_prefixes()) - {Path("/")}:
        # ~/.local is a prefix that also holds the user's data, Jupyter's tokens among it.
        is_shared = holds_a_secret(prefix) or prefix.name == ".local"
        paths |= {prefix / part for part in _PARTS_OF_A_PREFIX} if is_shared else {prefix}
    variables = [*_PATH_VARIABLES, *(name for name in os.environ if name.startswith("TRITON_"))]
    named = [os.environ.get(name, "") for name in variables if name.endswith("PATH") or name == "CUDA_HOME"]
    searched = map(Path, [*sys.path, *os.pathsep.join(named).split(os.pathsep)])
    paths |= {path for path in searched if path.is_absolute() and not holds_a_secret(path)}
    if gpu_devices():
        paths.add(Path("/sys"))
    paths = {Path(os.path.normpath(path)) for path in paths if os.path.exists(path)}
    return paths | {path.resolve() for path in paths}


def mount_arguments(courses: Iterable[Path]) -> list[str]:
    """For bubblewrap. A secret within something needed is covered, and what is needed within that is not."""
    secrets = _secrets(courses)
    needed = _needed(secrets)
    covered = {
        path / secret.relative_to(path.resolve())
        for path in needed
        for secret in secrets
        if secret.is_relative_to(path.resolve())
    }
    arguments, sealing = [], []
    shown: dict[Path, bool] = {}
    for path in sorted(needed | covered):
        is_visible = next((shown[parent] for parent in path.parents if parent in shown), False)
        shown[path] = path not in covered
        if shown[path] and not is_visible:
            arguments += ["--ro-bind", str(path), str(path)]
        elif is_visible and not shown[path] and path.is_dir():
            arguments += ["--tmpfs", str(path)]
            sealing += ["--remount-ro", str(path)]
        elif is_visible and not shown[path]:
            arguments += ["--ro-bind", os.devnull, str(path)]
    return arguments + sealing
