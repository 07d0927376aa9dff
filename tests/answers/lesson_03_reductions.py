from tritonlab.authoring import right, wrong

# fmt: off
ONE_BLOCK = "BLOCK_SIZE=triton.next_power_of_2(n)"
COLUMNS = "    columns = tl.arange(0, BLOCK_SIZE)\n"
ROWS_ARE_N_LONG = ("row * row_stride", "row * n")
AUTOTUNE = '@triton.autotune([triton.Config({"BLOCK_SIZE": b}) for b in (128, 1024)], key=["n"])\n@triton.jit'

SUM_BODY = COLUMNS + """\
    x = tl.load(x_ptr + row * row_stride + columns, mask=columns < n, other=0.0)
    tl.store(out_ptr + row, tl.sum(x.to(tl.float32), axis=0))
"""
SUM_LOOP = (SUM_BODY, """\
    totals = tl.zeros((BLOCK_SIZE,), tl.float32)
    for start in range(0, n, BLOCK_SIZE):
        columns = start + tl.arange(0, BLOCK_SIZE)
        totals += tl.load(x_ptr + row * row_stride + columns, mask=columns < n, other=0.0)
    tl.store(out_ptr + row, tl.sum(totals, axis=0))
""")
SUM_ONE_BY_ONE = (SUM_BODY, """\
    total = 0.0
    for column in range(n):
        total += tl.load(x_ptr + row * row_stride + column).to(tl.float32)
    tl.store(out_ptr + row, total)
""")
SUM_TILES = [
    (SUM_BODY, """\
    rows = row * 16 + tl.arange(0, 16)
    totals = tl.zeros((16,), tl.float32)
    for start in range(0, n, BLOCK_SIZE):
        columns = start + tl.arange(0, BLOCK_SIZE)
        mask = (rows[:, None] < m) & (columns[None, :] < n)
        x = tl.load(x_ptr + rows[:, None] * row_stride + columns[None, :], mask=mask, other=0.0)
        totals += tl.sum(x.to(tl.float32), axis=1)
    tl.store(out_ptr + rows, totals, mask=rows < m)
"""),
    ("out_ptr, n,", "out_ptr, m, n,"), ("out, n,", "out, m, n,"), (ONE_BLOCK, "BLOCK_SIZE=128"),
]
SUM_SPLIT = [
    ("columns = tl.arange", "columns = tl.program_id(1) * BLOCK_SIZE + tl.arange"),
    ("[(m,)]", "[(m, triton.cdiv(n, 32))]"), (ONE_BLOCK, "BLOCK_SIZE=32"),
]
ATOMIC = ("tl.store", "tl.atomic_add")
SUM_UNCONVERTED = ("tl.sum(x.to(tl.float32), axis=0)", "tl.sum(x, axis=0).to(tl.float32)")

MAX_START = 'tl.full((BLOCK_SIZE,), -float("inf"), tl.float32)'
MAX_PADDING = 'other=-float("inf")'
MAX_BLOCK = ("BLOCK_SIZE=8", "BLOCK_SIZE=64")

DEVIATIONS = "tl.where(mask, x - mean, 0.0)"
SQUARES = "tl.sum(deviations * deviations, axis=0) / n"
VARIANCE_BODY = COLUMNS + f"""\
    mask = columns < n
    x = tl.load(x_ptr + row * row_stride + columns, mask=mask, other=0.0).to(tl.float32)
    mean = tl.sum(x, axis=0) / n
    deviations = {DEVIATIONS}
    tl.store(out_ptr + row, {SQUARES})
"""
TWO_LOOPS = (VARIANCE_BODY, COLUMNS + """\
    pointers = x_ptr + row * row_stride + columns
    total, squares = 0.0, 0.0
    for start in range(0, n, BLOCK_SIZE):
        total += tl.sum(tl.load(pointers + start, mask=start + columns < n, other=0.0).to(tl.float32))
    for start in range(0, n, BLOCK_SIZE):
        mask = start + columns < n
        x = tl.load(pointers + start, mask=mask, other=0.0).to(tl.float32) - total / n
        squares += tl.sum(tl.where(mask, x * x, 0.0))
    tl.store(out_ptr + row, squares / n)
""")
WELFORD = (VARIANCE_BODY, COLUMNS + """\
    mean, squares = 0.0, 0.0
    for start in range(0, n, BLOCK_SIZE):
        mask = start + columns < n
        x = tl.load(x_ptr + row * row_stride + start + columns, mask=mask, other=0.0).to(tl.float32)
        size = tl.minimum(n - start, BLOCK_SIZE)
        centre = tl.sum(x) / size
        deviations = tl.where(mask, x - centre, 0.0)
        jump, weight = centre - mean, size / (start + size)
        squares += tl.sum(deviations * deviations) + jump * jump * start * weight
        mean += jump * weight
    tl.store(out_ptr + row, squares / n)
""")


def tuned_by_width(key):
    tuner = f"""@triton.autotune(
    [triton.Config({{"BLOCK_SIZE": size}}) for size in (128, 2048, 8192)], key={key},
    prune_configs_by={{"early_config_prune": lambda configs, args, **_: [
        config for config in configs if config.kwargs["BLOCK_SIZE"] >= args["n"]
    ][:1]}},
)
"""
    return ("@triton.jit", tuner + "@triton.jit"), (", BLOCK_SIZE=triton.next_power_of_2(n)", "")


ANSWERS = {
    "fold_levels": [
        right("slices and map",
              ("[combine(level[i], level[i + 1]) for i in range(0, len(level), 2)]",
               "list(map(combine, level[::2], level[1::2]))"),
              ('"sum": 0.0, "product": 1.0', '"sum": 0, "product": 1')),
        wrong("always pads with 0", "wrong-value", ("[neutral]", "[0.0]"), says="neutral only for a sum"),
        wrong("infinities swapped", "wrong-value", ('-math.inf, "min": math.inf', 'math.inf, "min": -math.inf'),
              says="swapped"),
        wrong("pads a power of two", "wrong-shape", ("width < len", "width <= len"), says="needs no padding"),
        wrong("no first level", "wrong-shape", ("levels = [level]", "levels = []"), says="first level"),
        wrong("pairs the halves", "wrong-value",
              ("level[i + 1]) for i in range(0, len(level), 2)",
               "level[i + len(level) // 2]) for i in range(len(level) // 2)"), says="pairs neighbours"),
        wrong("pads in place", "input-modified", ("level = values + [", "level = values\n    level += [")),
    ],
    "row_sum": [
        right("a block that is tuned for each width", *tuned_by_width('["n"]')),
        wrong("a block that is tuned for the first width", "wrong-value", *tuned_by_width("[]"),
              says="Its `key` is `[]`"),
        wrong("takes every stride for a multiple of 4", "error",
              ("row * row_stride", "tl.multiple_of(row * row_stride, 4)"), says="tl.multiple_of"),
        right("a loop over blocks of 8", SUM_LOOP, (ONE_BLOCK, "BLOCK_SIZE=8")),
        right("one element at a time", SUM_ONE_BY_ONE, (ONE_BLOCK, "BLOCK_SIZE=1")),
        right("an autotuned loop", SUM_LOOP, ("@triton.jit", AUTOTUNE), (f", {ONE_BLOCK}", "")),
        right("atomics on zeros", *SUM_SPLIT, ATOMIC, ("torch.empty", "torch.zeros")),
        right("sixteen rows a program", *SUM_TILES, ("[(m,)]", "[(triton.cdiv(m, 16),)]")),
        right("`tl.where` for `other`", (", other=0.0", ""),
              ("x.to(tl.float32)", "tl.where(columns < n, x.to(tl.float32), 0.0)")),
        wrong("no `other`", "undefined-value", (", other=0.0", ""), says="no `other`", at="tl.load"),
        wrong("pads with 1", "wrong-value", ("other=0.0", "other=1.0"), says="added 1"),
        wrong("pads with -inf", "wrong-value", ("other=0.0", MAX_PADDING), says="suits a max"),
        wrong("converts after the sum", "wrong-value", SUM_UNCONVERTED, says="before `tl.sum`"),
        wrong("sums only bfloat16 unconverted", "wrong-value",
              ("x.to(tl.float32)", "x if x.dtype == tl.bfloat16 else x.to(tl.float32)")),
        wrong("float32 atomics on 16-bit partial sums", "wrong-value", *SUM_SPLIT, ATOMIC, SUM_UNCONVERTED,
              ("torch.empty", "torch.zeros"), says="before `tl.sum`"),
        wrong("accumulator in the input's dtype", "wrong-value", SUM_LOOP, (ONE_BLOCK, "BLOCK_SIZE=8"),
              ("(BLOCK_SIZE,), tl.float32", "(BLOCK_SIZE,), x_ptr.dtype.element_ty"),
              ("tl.sum(totals,", "tl.sum(totals.to(tl.float32),"), says="Make the accumulator"),
        wrong("rounds the sum to the input's dtype", "wrong-value", ("axis=0))", "axis=0).to(x.dtype))"),
              says="on its way out"),
        wrong("result in the input's dtype", "wrong-dtype", ("dtype=torch.float32", "dtype=x.dtype")),
        wrong("rows are n long", "out-of-bounds-read", ROWS_ARE_N_LONG, at="tl.load"),
        wrong("always row 0", "wrong-value", ("row * row_stride + ", ""), says="added row 0"),
        wrong("a block of at most 4096", "wrong-value", (ONE_BLOCK, "BLOCK_SIZE=min(4096, triton.next_power_of_2(n))"),
              says="first block"),
        wrong("a block of n", "compile-error", (ONE_BLOCK, "BLOCK_SIZE=n"), at="tl.arange"),
        wrong("one tile of rows", "unwritten-output", *SUM_TILES, ("[(m,)]", "[(1,)]")),
        wrong("split rows without atomics", "race", *SUM_SPLIT),
        wrong("atomics on `empty`", "undefined-value", *SUM_SPLIT, ATOMIC),
        wrong("converts on the host", "extra-work", ("    m, n = x.shape", "    x = x.float()\n    m, n = x.shape")),
    ],
    "row_max": [
        wrong("counts down by a variable", "wrong-value",
              ("for start in range(0, n, BLOCK_SIZE)",
               "step = -BLOCK_SIZE\n    for start in range((n - 1) // BLOCK_SIZE * BLOCK_SIZE, -1, step)"),
              says="makes no turn"),
        right("one block a row", ("BLOCK_SIZE=8", ONE_BLOCK)),
        right("an autotuned scalar accumulator", ("@triton.jit", AUTOTUNE), (", BLOCK_SIZE=8", ""),
              (MAX_START, '-float("inf")'), ("tl.max(best, axis=0)", "best"),
              ("x.to(tl.float32))", "tl.max(x.to(tl.float32), axis=0))")),
        right("pads with the row's first value", MAX_BLOCK,
              (MAX_PADDING, "other=tl.load(x_ptr + row * row_stride)")),
        right("repeats the last column, with no mask", MAX_BLOCK,
              (f"columns, mask=columns < n, {MAX_PADDING}", "tl.minimum(columns, n - 1)")),
        wrong("pads with 0", "wrong-value", (MAX_PADDING, "other=0.0"), says="the load's `other`"),
        wrong("starts from 0", "wrong-value", (MAX_START, "tl.zeros((BLOCK_SIZE,), tl.float32)"), says="start from"),
        wrong("rows are n long", "out-of-bounds-read", MAX_BLOCK, ROWS_ARE_N_LONG),
        wrong("no `other`", "undefined-value", (f", {MAX_PADDING}", "")),
        wrong("-1e9 for -inf", "wrong-value", MAX_BLOCK, ('-float("inf")', "-1e9"), says="not low enough"),
        wrong("forgets earlier blocks", "wrong-value", ("tl.maximum(best, x.to(tl.float32))", "x.to(tl.float32)"),
              says="last block alone"),
        wrong("skips the last column", "wrong-value", ("columns < n,", "columns < n - 1,")),
        wrong("always float32", "wrong-dtype", MAX_BLOCK, ("dtype=x.dtype", "dtype=torch.float32")),
    ],
    "row_variance": [
        right("two loops over blocks of 8", TWO_LOOPS, (ONE_BLOCK, "BLOCK_SIZE=8")),
        right("Welford's method, a block at a time", WELFORD, (ONE_BLOCK, "BLOCK_SIZE=16")),
        right("autotuned loops", TWO_LOOPS, ("@triton.jit", AUTOTUNE), (f", {ONE_BLOCK}", "")),
        right("multiplies by the mask and by 1 / n", (DEVIATIONS, "(x - mean) * mask"), ("/ n", "* (1.0 / n)")),
        right("the shortcut, after shifting by the first value",
              ("    mean =", "    x = tl.where(mask, x - tl.load(x_ptr + row * row_stride).to(tl.float32), 0.0)\n"
               "    mean ="), (SQUARES, "tl.sum(x * x, axis=0) / n - mean * mean")),
        wrong("padding left at -mean", "wrong-value", (DEVIATIONS, "x - mean"), says="stopped being neutral"),
        wrong("mean over the block", "wrong-value", ("(x, axis=0) / n", "(x, axis=0) / BLOCK_SIZE"),
              says="The mean was divided"),
        wrong("both over the block", "wrong-value", ("/ n", "/ BLOCK_SIZE"), says="Both sums"),
        wrong("divides by n - 1", "wrong-value", (SQUARES, SQUARES.replace("/ n", "/ (n - 1)")), says="`n - 1`"),
        wrong("the shortcut", "wrong-value", (SQUARES, "tl.sum(x * x, axis=0) / n - mean * mean"),
              says="Subtract the mean first"),
        wrong("standard deviation", "wrong-value", (SQUARES, f"tl.sqrt({SQUARES})"), says="no square root"),
        wrong("never converts", "wrong-value", (".to(tl.float32)", ""), says="straight after the load"),
        wrong("no `other`", "undefined-value", (", other=0.0", "")),
        wrong("rows are n long", "out-of-bounds-read", ROWS_ARE_N_LONG),
    ],
}
