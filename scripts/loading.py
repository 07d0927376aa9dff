"""Runs source as a module. Triton reads a kernel's text from its file, so the source is written out first."""

import importlib.util
from pathlib import Path
from types import ModuleType


def load_source(source: str, path: Path) -> ModuleType:
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
