from tritonlab.exercises.model import Case, Exercise

lane_addresses = Exercise(
    id="lane_addresses",
    parameters=("base", "element_size", "start", "block_size"),
    title="Where a block's pointers point",
    is_kernel=False,
    cases=(
        *(Case("from the first element", base, 4, 0, block) for base, block in [(1000, 4), (512, 8)]),
        *(Case("from a later element", base, 4, start, 4) for base, start in [(1000, 2), (2048, 5)]),
        *(Case("other element sizes", 1024, size, 3, 4) for size in (1, 2, 8)),
        *(Case("a single lane", 4096, size, start, 1) for size, start in [(4, 3), (2, 0)]),
        *(Case("real addresses", 0x7F3A_5C00_0000, size, 2**31 + 5, 16) for size in (2, 4)),
    ),
    hints=(
        "The block holds the elements `start`, `start + 1`, and so on: one for each lane in `range(block_size)`.",
        "Element `i` lies `i * element_size` bytes after element 0.",
        "So each lane's address is `base + (start + lane) * element_size`. Collect them in a list.",
    ),
)
