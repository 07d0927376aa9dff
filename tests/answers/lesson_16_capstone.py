from tritonlab.authoring import right, wrong

# fmt: off
WINDOW = "[tokens[(start + i) % len(tokens)] for i in range(context + 1)]"
WHAT = "tl.load(token_table_ptr + token * d + columns, mask=mask)"
IN_A_LOOP = (
    ("    mask = columns < d\n", ""),
    ("    what = ", "    for start in range(0, d, BLOCK_SIZE):\n        at = start + columns\n        what = "),
    ("    where = ", "        where = "),
    ("    tl.store", "        tl.store"),
    ("+ columns, ", "+ at, "),
    ("mask=mask", "mask=at < d"),
    ("triton.next_power_of_2(d)", "256"),
)
FOUR_ROWS = (
    ("row = tl.program_id(0)", "row = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None]"),
    ("tl.arange(0, BLOCK_SIZE)", "tl.arange(0, BLOCK_SIZE)[None, :]"),
    ("mask = columns < d", "mask = (row < rows) & (columns < d)"),
    ("tokens_ptr + row)", "tokens_ptr + row, mask=row < rows, other=0)"),
    ("out_ptr, t, d", "out_ptr, rows, t, d"),
    ("[(b * t,)]", "[(triton.cdiv(b * t, 4),)]"),
    ("out, t, d", "out, b * t, t, d"),
)
INDICES = "rows // m % n, rows % m"
BY_INPUT_ROW = (
    (INDICES, "rows % n, rows // n % m"),
    ("out_ptr + rows * d", "out_ptr + ((batch * n + j) * m + i) * d"),
)
MOVE = "lr * (m / correction1) / (tl.sqrt(v / correction2) + eps)"
CORRECTIONS = "1 - beta1**step, 1 - beta2**step"
POWERS_IN_THE_KERNEL = (
    ("beta2, correction1, correction2, eps", "beta2, step, eps"),
    ("    move = ", "    correction1 = 1 - tl.exp(step * tl.log(beta1))\n"
                    "    correction2 = 1 - tl.exp(step * tl.log(beta2))\n    move = "),
    ("*corrections", "float(step)"),
)

ANSWERS = {
    "training_windows": [
        right("repeats the text", (WINDOW, "(tokens * (context + 2))[start : start + context + 1]")),
        wrong("targets not moved", "wrong-value", ("window[1:]", "window[:-1]"), says="learn to copy"),
        wrong("rotates the window", "wrong-value", ("window[1:]", "window[1:-1] + window[:1]"),
              says="start of the window"),
        wrong("a slice", "wrong-shape", (WINDOW, "tokens[start : start + context + 1]"), says="stops at the end"),
        wrong("wraps once", "wrong-shape", (WINDOW, "(tokens + tokens)[start : start + context + 1]"),
              says="Two copies"),
        wrong("a pair for each start", "wrong-shape",
              ("[window[:-1] for window in windows], [window[1:]", "[(window[:-1], window[1:])"), says="one pair"),
        wrong("no wrapping", "error", (" % len(tokens)", ""), says="ran off the end"),
    ],
    "embed_tokens": [
        right("adds in float32", ("what + where", "what.to(tl.float32) + where.to(tl.float32)")),
        right("a loop along the row", *IN_A_LOOP),
        right("four rows a program", *FOUR_ROWS),
        wrong("no position", "wrong-value", ("what + where", "what"), says="missing from the sum"),
        wrong("the window for the position", "wrong-value", ("row % t", "row // t"), says="which window"),
        wrong("positions run on", "wrong-value", ("row % t", "row"), says="run on from one window"),
        wrong("its own row", "wrong-value", ("token * d", "row * d"), says="program's own row"),
        wrong("the token as an offset", "wrong-value", ("token * d", "token"), says="counts rows"),
        wrong("no mask on a table", "out-of-bounds-read", (WHAT, WHAT.replace(", mask=mask", "")),
              at="token_table_ptr"),
        wrong("stored at the token's row", "out-of-bounds-write", ("out_ptr + row", "out_ptr + token")),
    ],
    "swap_heads": [
        right("a row a program", ("16", "1")),
        right("larger blocks", ("16", "64")),
        right("numbers the input's rows", *BY_INPUT_ROW),
        wrong("M and N confused", "wrong-value", (INDICES, "rows // n % m, rows % n"), says="starts again after"),
        wrong("batch stride from the shape", "wrong-value", ("batch * stride_b", "batch * m * n * d"),
              says="own first stride"),
        wrong("batch stride from the next one", "out-of-bounds-read", ("batch * stride_b", "batch * m * stride_m")),
        wrong("rows of BLOCK_D", "out-of-bounds-write", ("rows * d", "rows * BLOCK_D")),
        wrong("a plain copy", "wrong-value", (INDICES, "rows % n, rows // n % m"), says="old order"),
        wrong("the wrapper copies", "extra-work", ("    b, m, n, d = ", "    x = x.contiguous()\n    b, m, n, d = ")),
    ],
    "adamw_step": [
        right("small blocks", ("1024", "64")),
        right("as an interpolation",
              ("beta1 * tl.load(m_ptr + offsets, mask=mask) + (1 - beta1) * g",
               "g + beta1 * (tl.load(m_ptr + offsets, mask=mask) - g)"),
              (MOVE, "lr / correction1 * m / (tl.sqrt(v) * tl.rsqrt(correction2) + eps)")),
        right("powers in the kernel", *POWERS_IN_THE_KERNEL),
        wrong("no correction", "wrong-value", (CORRECTIONS, "1.0, 1.0"), says="Neither mean"),
        wrong("a step ahead", "wrong-value", ("**step", "**(step + 1)"), says="a step ahead"),
        wrong("stores the corrected means", "wrong-value",
              ("offsets, m, ", "offsets, m / correction1, "), ("offsets, v, ", "offsets, v / correction2, "),
              says="correct them again"),
        wrong("eps under the root", "wrong-value", ("correction2) + eps)", "correction2 + eps))"),
              says="under the root"),
        wrong("no decay", "wrong-value", ("(1 - lr * decay) * weights", "weights"), says="decay is missing"),
        wrong("squares in 16 bits", "wrong-value", (".to(tl.float32)", ""), says="squared in 16 bits"),
        wrong("constant betas keep 16 bits", "wrong-value", (".to(tl.float32)", ""), ("(g * g)", "g * g"),
              ("beta1, beta2, correction1", "beta1: tl.constexpr, beta2: tl.constexpr, correction1"),
              says="times a constant"),
        wrong("eps before the correction", "wrong-value",
              (MOVE, "lr * tl.sqrt(correction2) / correction1 * m / (tl.sqrt(v) + eps)"), says="magnifies it"),
        wrong("decays after the move", "wrong-value", ("weights - move", "(weights - move)"), says="the move too"),
        wrong("in place", "input-modified", ("torch.empty_like(m)", "m")),
        wrong("a constant correction", "extra-work", ("correction1, corr", "correction1: tl.constexpr, corr"),
              says="every step"),
    ],
}
