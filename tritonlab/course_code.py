"""Imports the code that lives in a course folder: its own `exercises/`, and `kernels_ref/`."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from tritonlab.layout import Course

#: For each of the two packages: the files that it was imported from, with their times and sizes.
_imported_from: dict[str, dict[Path, tuple[int, int]]] = {}


def import_from(course: Course, module: str) -> ModuleType:
    """Python alone would keep serving another course's module, or the one from before an edit."""
    package = module.partition(".")[0]
    folder = course.root / package
    files = {path: ((status := path.stat()).st_mtime_ns, status.st_size) for path in python_files(folder)}
    is_here = str(folder) in getattr(sys.modules.get(package), "__path__", ())
    if not is_here or _imported_from.get(package, files) != files:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
        importlib.invalidate_caches()
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package] = module_from_spec(spec)
    _imported_from[package] = files
    return importlib.import_module(module)


def visible_files(folder: Path) -> list[Path]:
    """Without caches, checkpoints, and the hidden files and backups that editors and macOS leave."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part[0] in ".#" or part == "__pycache__" for part in path.relative_to(folder).parts)
        and not path.name.endswith("~")
        and path.is_file()
    ]


def python_files(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix == ".py"]
