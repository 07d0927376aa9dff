import numpy as np

from kernels_ref.hidden._sizes import between
from tritonlab.exercises.lesson_13_atomics_and_scans.replay_turns import Turn
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    programs = between(rng, 5, 12)

    def shuffled(scripts: list[list[str]]) -> list[Turn]:
        """The programs take turns at random, each keeping to the order of its own script."""
        order = rng.permutation([program for program, script in enumerate(scripts) for _ in script])
        steps = list(map(iter, scripts))
        return [(program, next(steps[program])) for program in order.tolist()]

    def case(group: str, turns: list[Turn]) -> Case:
        return Case(group, between(rng, 1, 99), [between(rng, -99, 99) for _ in range(programs)], turns)

    update = ["load", "store"]
    return [
        case("one after another", [(p, op) for p in rng.permutation(programs).tolist() for op in update]),
        case("lost updates", shuffled([update * 2] * programs)),
        case("atomics", shuffled([["atomic", *update] if p % 2 else ["atomic"] for p in range(programs)])),
    ]
