import math

from kernels_ref.box_muller import box_muller
from tritonlab.exercises.model import Mistake

MISTAKES = (
    Mistake("A uniform can be exactly 0, which has no logarithm: use `max(u1, 1e-7)`.", raises=ValueError),
    Mistake("The two are swapped: the cosine comes first.", lambda u1, u2: box_muller(u1, u2)[::-1]),
    Mistake("`u1` gives the radius and `u2` the angle, not the reverse.", lambda a, b: box_muller(b, a)),
    Mistake("The angle covers half a turn only: it is `2π u2`.", lambda a, b: box_muller(a, b / 2)),
    Mistake(
        "The radius lacks the 2 in `-2 log(u1)`, so the variance would be a half.",
        lambda u1, u2: tuple(z / math.sqrt(2) for z in box_muller(u1, u2)),
    ),
)
