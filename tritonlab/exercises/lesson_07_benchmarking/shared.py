"""What this lesson's exercises share."""

import math
from typing import Any


def left_to_the_experiment(*_: Any) -> float:
    return math.inf
