import numpy as np

from kernels_ref.hidden._sizes import between
from tritonlab.exercises.lesson_07_benchmarking.time_kernel import timing_case
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    def case(group: str, repeats: int, **hazards: float) -> Case:
        return timing_case(
            group, repeats, rng.uniform(0.3, 0.9), kernel=f"kernel_{between(rng, 0, 99)}", **hazards
        )

    compiles = {"compile_ms": rng.uniform(100, 900)}
    caches = {"cached_share": rng.uniform(0.4, 0.7)}
    disturbed = {"disturbance_ms": rng.uniform(2, 9)}
    return [
        case("a queue", between(rng, 4, 60)),
        case("a first call that compiles", 1, **compiles),
        case("a first call that compiles", between(rng, 4, 60), **compiles),
        case("a cache", between(rng, 4, 60), **caches),
        case("slow runs now and then", between(rng, 20, 60), **disturbed),
        case("all at once", between(rng, 100, 200), **compiles, **caches, **disturbed),
    ]
