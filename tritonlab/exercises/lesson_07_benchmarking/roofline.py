from tritonlab.exercises.model import Case, Exercise

roofline = Exercise(
    id="roofline",
    parameters=("ms", "n_bytes", "flops", "peak_gb_s", "peak_tflop_s"),
    title="How fast could it be?",
    is_kernel=False,
    cases=(
        Case("bound by memory", 2.0, 3_000_000_000, 250_000_000, 2000.0, 100.0),
        Case("bound by memory", 0.004, 49_152, 4_096, 936.0, 71.0),
        Case("bound by arithmetic", 0.25, 100_663_296, 137_438_953_472, 3000.0, 700.0),
        Case("near the ridge", 1.5, 1_000_000_000, 49_000_000_000, 2000.0, 100.0),
        Case("near the ridge", 1.5, 1_000_000_000, 51_000_000_000, 2000.0, 100.0),
        Case("a copy, and a time below the floor", 0.5, 1_073_741_824, 0, 3000.0, 700.0),
        Case("a copy, and a time below the floor", 0.005, 25_165_824, 2_097_152, 3000.0, 700.0),
    ),
    hints=(
        "1 GB/s is 1e6 bytes a millisecond, and 1 TFLOP/s is 1e9 FLOPs a millisecond.",
        "Work out two times: the bytes at the peak bandwidth, and the FLOPs at the peak rate. "
        "Neither depends on `ms`.",
        "The two can overlap, so the floor is the longer of them, and `limit` names that one.",
    ),
)
