"""Results that a widget draws but must not compute, since the code would answer an exercise.

`python -m scripts.record_widgets` writes them from the references.
"""

import functools
import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


@functools.cache
def load(name: str) -> Any:
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
