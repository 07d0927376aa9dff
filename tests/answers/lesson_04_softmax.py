from tritonlab.authoring import right, wrong

# fmt: off
INF = '-float("inf")'
ONE_BLOCK = "BLOCK_SIZE=triton.next_power_of_2(n)"
SHIFT = "x - tl.max(x, axis=0)"
LOAD = f"tl.load(x_ptr + row * row_stride + columns, mask=mask, other={INF}).to(tl.float32)"
START = f"""    columns = tl.arange(0, BLOCK_SIZE)
    mask = columns < n
    x = {LOAD}
"""
SOFTMAX_BODY = f"""{START}    weights = tl.exp({SHIFT})
    total = tl.sum(weights, axis=0)
    tl.store(out_ptr + row * n + columns, weights / total, mask=mask)
"""
LOGSUMEXP_BODY = f"""    columns = tl.arange(0, BLOCK_SIZE)
    x = {LOAD.replace("mask=mask", "mask=columns < n")}
    top = tl.max(x, axis=0)
    total = tl.sum(tl.exp(x - top), axis=0)
"""
LOG_SOFTMAX_BODY = f"""{START}    shifted = {SHIFT}
    total = tl.sum(tl.exp(shifted), axis=0)
    tl.store(out_ptr + row * n + columns, shifted - tl.log(total), mask=mask)
"""
LOOP = f"""    for start in range(0, n, BLOCK_SIZE):
        columns = start + tl.arange(0, BLOCK_SIZE)
        mask = columns < n
        x = {LOAD}
"""
TWO_PASSES = f"""    top = {INF}
{LOOP}        top = tl.maximum(top, tl.max(x, axis=0))
    sums = tl.zeros([BLOCK_SIZE], tl.float32)
{LOOP}        sums += tl.exp(x - top)
    total = tl.sum(sums, axis=0)
"""
ONLINE = f"""    top = {INF}
    total = 0.0
{LOOP}        higher = tl.maximum(top, tl.max(x, axis=0))
        total = total * tl.exp(top - higher) + tl.sum(tl.exp(x - higher), axis=0)
        top = higher
"""
ROW_TILES = (
    ("out_ptr, n, BLOCK", "out_ptr, m, n, BLOCK"), ("out, n, BLOCK", "out, m, n, BLOCK"),
    ("[(m,)]", "[(triton.cdiv(m, 4),)]"),
    ("tl.program_id(0)", "tl.program_id(0) * 4 + tl.arange(0, 4)[:, None]"),
    ("tl.arange(0, BLOCK_SIZE)", "tl.arange(0, BLOCK_SIZE)[None, :]"),
    ("columns < n", "(columns < n) & (row < m)"), ("axis=0", "axis=1, keep_dims=True"),
)


def last_pass(value):
    return f"{LOOP}        tl.store(out_ptr + row * n + columns, {value}, mask=mask)\n"


def block(size):
    return ONE_BLOCK, f"BLOCK_SIZE={size}"


DIVIDE = last_pass("tl.exp(x - top) / total")

ANSWERS = {
    "stable_softmax": [
        right("through logsumexp", ("[weight / total for weight in weights]",
                                    "[math.exp(logit - top - math.log(total)) for logit in logits]")),
        right("a reciprocal", ("weight / total", "weight * (1 / total)")),
        wrong("no shift", "error", ("logit - top", "logit"), says="Subtract the largest logit"),
        wrong("shifts by the minimum", "error", ("= max(", "= min("), says="709.78"),
        wrong("the maximum starts at 0", "error", ("= max(", "= max(0, *"), says="underflow"),
        wrong("not normalised", "wrong-value", ("weight / total", "weight"), says="Divide each by their sum"),
    ],
    "softmax": [
        right("three passes, with blocks of 8", (SOFTMAX_BODY, TWO_PASSES + DIVIDE), block(8)),
        right("an online normaliser", (SOFTMAX_BODY, ONLINE + DIVIDE), block(32)),
        right("exp2 and a reciprocal", (f"tl.exp({SHIFT})", f"tl.exp2(({SHIFT}) * 1.4426950408889634)"),
              ("weights / total", "weights * (1.0 / total)")),
        right("four rows a program", *ROW_TILES),
        right("tl.where for padding", (f", other={INF}).to(tl.float32)",
                                       f").to(tl.float32)\n    x = tl.where(mask, x, {INF})")),
        right("Triton's own softmax", ("weights / total", "tl.softmax(x)")),
        right("leaves the conversion to tl.max", (".to(tl.float32)", "")),
        wrong("no shift", "wrong-value", (SHIFT, "x"), says="with no shift"),
        wrong("pads with 0", "wrong-value", (INF, "0.0"), says="padding with 0"),
        wrong("pads with -1e4", "wrong-value", (INF, "-1e4"), says="large but finite"),
        wrong("pads with -1e9", "wrong-value", (INF, "-1e9"), says="large but finite"),
        wrong("pads with the lowest float32", "wrong-value", (INF, "-3.4028234663852886e38"), says="large but finite"),
        wrong("no padding", "undefined-value", (f", other={INF}", ""), at="tl.load"),
        wrong("pads with 0 and mends only the sum", "wrong-value", (INF, "0.0"),
              ("tl.sum(weights,", "tl.sum(tl.where(mask, weights, 0.0),")),
        wrong("not normalised", "wrong-value", ("weights / total", "weights"), says="not yet normalised"),
        wrong("shifts only the numerator", "wrong-value", ("tl.sum(weights", "tl.sum(tl.exp(x)"), says="not cancel"),
        wrong("exp2 for exp", "wrong-value", ("tl.exp(", "tl.exp2("), says="powers of 2"),
        wrong("scales before it shifts", "wrong-value",
              (f"tl.exp({SHIFT})", "tl.exp2(x * 1.4426950408889634 - tl.max(x, axis=0) * 1.4426950408889634)")),
        wrong("one maximum for a tile of rows", "wrong-value", ("tl.max(x, axis=0)", "tl.max(x)"), *ROW_TILES,
              says="share one maximum"),
        wrong("online, with no rescaling", "wrong-value", (SOFTMAX_BODY, ONLINE + DIVIDE), block(1024),
              (" * tl.exp(top - higher)", "")),
        wrong("sums in the input's dtype", "wrong-value",
              ("tl.sum(weights,", "tl.sum(weights.to(x_ptr.dtype.element_ty),"),
              ("weights / total", "weights.to(x_ptr.dtype.element_ty) / total")),
        wrong("a block of 4096", "unwritten-output", block(4096)),
        wrong("stores with the input's stride", "out-of-bounds-write", ("row * n", "row * row_stride"),
              at="tl.store", says="the row stride of `x_ptr`"),
        wrong("loads with the output's stride", "out-of-bounds-read", ("row * row_stride", "row * n"), at="tl.load"),
        wrong("always loads row 0", "wrong-value", ("row * row_stride + ", ""), says="softmax of row 0"),
        wrong("copies the input", "extra-work", ("    m, n = x.shape", "    x = x.contiguous()\n    m, n = x.shape")),
    ],
    "logsumexp": [
        right("online, with a small block", (LOGSUMEXP_BODY, ONLINE), block(16)),
        right("base 2", ("tl.exp(x - top)", "tl.exp2((x - top) * 1.4426950408889634)"),
              ("tl.log(total)", "tl.log2(total) * 0.6931471805599453")),
        right("four rows a program", *ROW_TILES, ("tl.log(total))", "tl.log(total), mask=row < m)")),
        wrong("no shift", "wrong-value", ("x - top", "x"), ("top + ", ""), says="with no shift"),
        wrong("the shift is not added back", "wrong-value", ("top + ", ""), says="add it back"),
        wrong("the shift is subtracted again", "wrong-value", ("top + ", "-top + "), says="subtracted twice"),
        wrong("no logarithm", "wrong-value", ("tl.log(total)", "total"), says="logarithm is missing"),
        wrong("log2 for log", "wrong-value", ("tl.log(", "tl.log2("), says="base 2"),
        wrong("pads with 0", "wrong-value", (INF, "0.0"), says="padding with 0"),
        wrong("pads with -1e9", "wrong-value", (INF, "-1e9"), says="large but finite"),
        wrong("sums in the input's dtype", "wrong-value",
              ("tl.exp(x - top), axis=0)", "tl.exp(x - top).to(x_ptr.dtype.element_ty), axis=0).to(tl.float32)")),
        wrong("returns the input's dtype", "wrong-dtype", ("dtype=torch.float32", "dtype=x.dtype")),
        wrong("ignores the row stride", "out-of-bounds-read", ("row * row_stride", "row * n")),
    ],
    "log_softmax": [
        right("three passes", (LOG_SOFTMAX_BODY, TWO_PASSES + last_pass("x - top - tl.log(total)")), block(128)),
        right("adds the logarithm of a reciprocal", ("- tl.log(total)", "+ tl.log(1.0 / total)")),
        right("four rows a program", *ROW_TILES),
        wrong("pads with 0", "wrong-value", (INF, "0.0"), says="padding with 0"),
        wrong("pads with -1e30", "wrong-value", (INF, "-1e30"), says="large but finite"),
        wrong("the logarithm of a quotient", "wrong-value",
              ("shifted - tl.log(total)", "tl.log(tl.exp(shifted) / total)"), says="underflowed"),
        wrong("an epsilon under the logarithm", "wrong-value",
              ("shifted - tl.log(total)", "tl.log(tl.exp(shifted) / total + 1e-30)")),
        wrong("stores with the input's stride", "out-of-bounds-write", ("row * n", "row * row_stride"),
              at="tl.store", says="the row stride of `x_ptr`"),
        wrong("subtracts the logsumexp", "wrong-value",
              ("shifted - tl.log(total)", "x - (tl.max(x, axis=0) + tl.log(total))"), says="rounded away"),
        wrong("shifts only the sum", "wrong-value", ("shifted - tl.log", "x - tl.log"), says="off by the row"),
        wrong("no shift", "wrong-value", (SHIFT, "x"), says="with no shift"),
    ],
}
