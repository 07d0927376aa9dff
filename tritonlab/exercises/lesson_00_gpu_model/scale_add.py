from tritonlab.exercises.inputs import Values, uniform, wide_ranging
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32

from .vectors import LONGEST, vector


def scaled_pair(
    group: str, n: int, factor: float, values: Values | None = None, tier: Tier = "always"
) -> Case:
    return Case(group, vector(n, values=values), vector(n, values=values), factor, tier=tier)


scale_add = Exercise(
    id="scale_add",
    parameters=("x", "y", "factor"),
    title="Scale one vector and add another",
    spec=lambda x, y, factor: factor * x + y,
    # The factor and the product are each rounded to float32, by half an eps at most, and the sum may cancel.
    tolerance=lambda expected, x, y, factor: 2 * EPS32 * (factor * x).abs(),
    cases=(
        *(scaled_pair("short vectors", n, 10.0) for n in (2, 8)),
        *(scaled_pair("one element", 1, factor) for factor in (100.0, -3.0)),
        *(scaled_pair("long vectors", n, 2.5) for n in (128, 2048)),
        scaled_pair("long vectors", LONGEST, 2.5, tier="gpu"),
        *(scaled_pair("any factor", 128, factor) for factor in (0.0, 1.0, -0.1)),
        scaled_pair("extreme values", 128, 1e6, wide_ranging(1e18)),
        scaled_pair("extreme values", 128, 0.3, uniform(-1e6, -1e5)),
        Case("slices of longer vectors", vector(8, offset=3), vector(8, offset=1), 10.0),
    ),
    bounds=Bounds("", scaled_pair("long vectors", LONGEST, 2.5)),
    hints=(
        "Start from `add_kernel`. The offsets and the two loads are the same; only the stored value differs.",
        "`factor` is a number, not a pointer, so there is nothing to load. Use it as it is: `factor * x + y`.",
        "Wrapper: allocate with `torch.empty_like(x)`, launch with "
        "`scale_add_kernel[(1,)](x, y, out, factor, BLOCK_SIZE=x.numel())`, and return `out`.",
    ),
    mistakes=(
        Mistake("The result equals `x + y`: `factor` is never used.", lambda x, y, factor: x + y),
        Mistake("The result equals `factor * x`: `y` is never added.", lambda x, y, factor: factor * x),
        Mistake(
            "The result equals `x + factor * y`: the wrong vector is scaled, or the launch swaps the two.",
            lambda x, y, factor: x + factor * y,
        ),
        Mistake(
            "The result equals `factor * (x + y)`: only `x` should be scaled.",
            lambda x, y, factor: factor * (x + y),
        ),
        Mistake(
            "The result equals `factor * x + x`: both loads read `x`.", lambda x, y, factor: factor * x + x
        ),
        Mistake(
            "Every lane got `x[0]`. `tl.load(x_ptr)` reads one element; add the offsets to read a block.",
            lambda x, y, factor: factor * x[0] + y,
        ),
        Mistake(
            "Every lane got `x[0]` and `y[0]`. A bare pointer loads one element; add the offsets to load a block.",
            lambda x, y, factor: (factor * x[0] + y[0]).expand(len(x)),
        ),
    ),
)
