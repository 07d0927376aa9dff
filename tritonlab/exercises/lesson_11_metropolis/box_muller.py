from tritonlab.exercises.model import Case, Exercise

box_muller = Exercise(
    id="box_muller",
    parameters=("u1", "u2"),
    title="Two normals from two uniforms",
    is_kernel=False,
    tolerance=lambda expected, u1, u2: 1e-12,
    cases=(
        *(Case("ordinary values", u1, u2) for u1, u2 in [(0.5, 0.125), (0.1, 0.3)]),
        *(Case("every quadrant", 0.3, u2) for u2 in (0.0, 0.25, 0.4, 0.6, 0.9)),
        *(Case("the far tail", u1, 0.2) for u1 in (1e-3, 2e-7)),
        *(Case("close to the centre", u1, 0.7) for u1 in (0.99, 0.9999)),
        *(Case("zero and nearly zero", u1, 0.1) for u1 in (0.0, 1e-9)),
    ),
    hints=(
        "`u1` sets the distance from the origin and `u2` the direction. Work out each, then the two coordinates.",
        "`math.log` is the natural logarithm, and raises at 0. Apply `max` to `u1` before you take it.",
        "The angle is `2 * math.pi * u2`. Return the cosine's value first.",
    ),
)
