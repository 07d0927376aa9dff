from tritonlab.authoring import right, wrong

# fmt: off
ONE_BLOCK = "BLOCK_SIZE=triton.next_power_of_2(n)"
WIDEN = ".to(tl.float32)"
NARROW = ".to(x_ptr.dtype.element_ty)"
RSQRT = "tl.rsqrt(mean_square + eps)"
LANES = """    columns = tl.arange(0, BLOCK_SIZE)
    mask = columns < n
"""
LOOP = """    for start in range(0, n, BLOCK_SIZE):
        columns = start + tl.arange(0, BLOCK_SIZE)
        mask = columns < n
"""
ROW_TILES = (
    ("n, eps, BLOCK", "m, n, eps, BLOCK"), ("[(m,)]", "[(triton.cdiv(m, 4),)]"),
    ("    row = tl.program_id(0)\n", "    row = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None]\n"),
    ("tl.arange(0, BLOCK_SIZE)", "tl.arange(0, BLOCK_SIZE)[None, :]"),
    ("columns < n", "(columns < n) & (row < m)"), ("axis=0", "axis=1, keep_dims=True"),
)
WEIGHT_TILE = ("weight_ptr + columns, mask=mask", "weight_ptr + columns, mask=columns < n")
NAME_THE_ROW = (
    (LANES, "    row = tl.program_id(0)\n" + LANES), ("tl.program_id(0) * n", "row * n"),
)


def block(size):
    return ONE_BLOCK, f"BLOCK_SIZE={size}"


def load(name, offsets="offsets"):
    return f"tl.load({name}_ptr + {offsets}, mask=mask, other=0.0){WIDEN}"


def looped(first_line, lines):
    """Edits that put a run of the solution's lines into a loop along the row."""
    return (LANES, ""), ("".join(f"    {line}\n" for line in lines),
                         f"    {first_line}\n{LOOP}" + "".join(f"        {line}\n" for line in lines))


LOAD_X = f"x = {load('x', 'row * n + columns')}"
LANE_TOTALS = (
    *looped("totals = tl.zeros((BLOCK_SIZE,), tl.float32)", [LOAD_X]),
    ("    mean_square = tl.sum(x * x,", "        totals += x * x\n    mean_square = tl.sum(totals,"),
)
SUM = ["offsets = row * n + columns", f"x = {load('x')}", f"residual = {load('residual')}", "s = x + residual"]
SCALE = [f"weight = {load('weight', 'columns')}", "tl.store(out_ptr + offsets, s * scale * weight, mask=mask)"]


def two_passes(first_pass_ends="", second_pass_starts=SUM):
    return (
        *looped("total = 0.0", SUM),
        ("    mean_square = tl.sum(s * s, axis=0) / n",
         f"{first_pass_ends}        total += tl.sum(s * s, axis=0)\n    mean_square = total / n"),
        ("".join(f"    {line}\n" for line in SCALE),
         LOOP + "".join(f"        {line}\n" for line in [*second_pass_starts, *SCALE])),
    )


TWO_KERNELS = (
    ("out_ptr, n, eps, BLOCK_SIZE: tl.constexpr", "out_ptr, scales_ptr, first, n, eps, BLOCK_SIZE: tl.constexpr"),
    (f"    scale = {RSQRT}\n",
     "    if first == 2:\n        tl.store(scales_ptr + row, tl.div_rn(1.0, tl.sqrt_rn(mean_square + eps)))\n"
     "        return\n    scale = tl.load(scales_ptr + row)\n"),
    ("    residual_rmsnorm_kernel[(m,)](x, residual, weight, out,",
     "    scales = torch.empty(m, dtype=torch.float32, device=x.device)\n    for first in (2, 3):\n"
     "        residual_rmsnorm_kernel[(m,)](x, residual, weight, out, scales, first,"),
)

ROUNDED = "(x + residual).to(tl.float16).to(tl.float32)"
KEEPS_THE_SUM = (ROUNDED, "x + residual")
OVER_THE_BLOCK = ("/ n", "/ BLOCK_SIZE")
EPS_OUTSIDE = (" + eps)", ") + eps")
STORED_SUM = [
    "offsets = tl.program_id(0) * n + columns", f"x = {load('x')}", f"residual = {load('residual')}",
    f"weight = {load('weight', 'columns')}", f"s = {ROUNDED}", "tl.store(s_ptr + offsets, s, mask=mask)",
]
READS_THE_SUM_BACK = (
    *looped("totals = tl.zeros((BLOCK_SIZE,), tl.float32)", STORED_SUM),
    ("    rms = tl.sqrt(tl.sum(s * s,",
     "        totals += s * s\n    tl.debug_barrier()\n    rms = tl.sqrt(tl.sum(totals,"),
    (f"        {STORED_SUM[3]}\n", ""),
    ("    tl.store(out_ptr",
     f"{LOOP}        {STORED_SUM[0]}\n        {STORED_SUM[3]}\n        s = {load('s')}\n        tl.store(out_ptr"),
)

ANSWERS = {
    "rmsnorm_row": [
        right("hypot and a power", ("sum(value * value for value in row)", "math.hypot(*row) ** 2"),
              ("value / rms * factor", "factor * value * (mean_square + eps) ** -0.5")),
        wrong("no eps", "wrong-value", (" + eps", ""), says="`eps` is missing"),
        wrong("eps outside the root", "wrong-value", EPS_OUTSIDE, says="outside the root"),
        wrong("a hard-coded eps", "wrong-value", ("+ eps", "+ 1e-6"), says="hard-coded `eps` of 1e-06"),
        wrong("a sum for a mean", "wrong-value", (" / len(row)", ""), says="not divided by N"),
        wrong("no weight", "wrong-value", (" * factor", ""), says="weight is not applied"),
    ],
    "inverse_rms": [
        right("running totals, with blocks of 8", *LANE_TOTALS, block(8)),
        right("four rows a program", *ROW_TILES, (f"{RSQRT})", f"{RSQRT}, mask=row < m)")),
        right("divides first, and 1 / sqrt", ("tl.sum(x * x, axis=0) / n", "tl.sum(x * x / n, axis=0)"),
              ("tl.rsqrt(", "1 / tl.sqrt(")),
        wrong("the mean over the block", "wrong-value", OVER_THE_BLOCK, says="over the block"),
        wrong("no eps", "wrong-value", (" + eps", ""), says="`eps` is missing"),
        wrong("eps is added to the total", "wrong-value", ("tl.sum(x * x, axis=0)", "(tl.sum(x * x, axis=0) + eps)"),
              ("mean_square + eps", "mean_square"), says="divided by N too"),
        wrong("converts the squares", "wrong-value", (WIDEN, ""), ("x * x", f"(x * x){WIDEN}"),
              says="squares are rounded to 16 bits"),
        wrong("running totals in the input's dtype", "wrong-value", *LANE_TOTALS, block(1024),
              (",), tl.float32)", ",), x_ptr.dtype.element_ty)"), ("+= x * x", f"+= (x * x){NARROW}"),
              says="add them up in float32"),
        wrong("no padding", "undefined-value", (", other=0.0", ""), at="tl.load"),
    ],
    "residual_rmsnorm": [
        right("two passes, with blocks of 16", *two_passes(), block(16)),
        right("four rows a program, dividing by the root", *ROW_TILES, WEIGHT_TILE,
              ("tl.rsqrt(", "tl.sqrt("), ("s * scale * weight", "s * weight / scale")),
        right("two launches, with an exact root", *TWO_KERNELS),
        wrong("converts the sum", "wrong-value", (f"{WIDEN}\n    residual", "\n    residual"),
              (f"{WIDEN}\n    s = x + residual", f"\n    s = (x + residual){WIDEN}"), says="keeps it in float32"),
        wrong("parks the sum in the output between passes", "wrong-value", block(1024),
              *two_passes("        tl.store(out_ptr + offsets, s, mask=mask)\n", [SUM[0], f"s = {load('out')}"]),
              says="16-bit tensor"),
        wrong("converts nothing", "wrong-value", (WIDEN, ""), says="Convert each input"),
        wrong("a 16-bit total", "wrong-value", ("tl.sum(s * s, axis=0)", f"tl.sum(s * s, axis=0){NARROW}"),
              says="accumulator must be float32"),
        wrong("rounds before the weight", "wrong-value", ("s * scale *", f"(s * scale){NARROW} *"),
              says="rounded twice"),
        wrong("the mean over the block", "wrong-value", OVER_THE_BLOCK, says="over the block"),
        wrong("no eps", "wrong-value", (" + eps", ""), says="`eps` is missing"),
        wrong("eps outside the root", "wrong-value", (RSQRT, "1 / (tl.sqrt(mean_square) + eps)"),
              says="outside the root"),
        wrong("a hard-coded eps", "wrong-value", ("+ eps", "+ 1e-6"), says="hard-coded `eps` of 1e-06"),
        wrong("the mean square of x alone", "wrong-value", ("s * s,", "x * x,"), says="`x` alone"),
        wrong("a weight for each element", "out-of-bounds-read", ("weight_ptr + columns", "weight_ptr + offsets"),
              at="weight_ptr"),
    ],
    "add_and_rmsnorm": [
        right("adds in float16, and rsqrt", (f"{WIDEN}\n    residual", "\n    residual"),
              (f"{WIDEN}\n    weight", "\n    weight"), (".to(tl.float16)", ""),
              ("tl.sqrt(", "tl.rsqrt("), ("s / rms * weight", "s * (rms * weight)")),
        right("a second pass reads the sum back", *READS_THE_SUM_BACK, block(128)),
        right("four rows a program", *NAME_THE_ROW, *ROW_TILES, WEIGHT_TILE),
        wrong("unchanged", "wrong-value", KEEPS_THE_SUM, OVER_THE_BLOCK, EPS_OUTSIDE, says="over the block"),
        wrong("only the mean is mended", "wrong-value", KEEPS_THE_SUM, EPS_OUTSIDE, says="outside the root"),
        wrong("keeps the sum in float32", "wrong-value", KEEPS_THE_SUM, says="This contract rounds first"),
        wrong("stays in float16", "wrong-value", (ROUNDED, "(x + residual).to(tl.float16)"),
              says="squares are rounded to 16 bits"),
        wrong("swaps the results", "wrong-value", ("return out, s", "return s, out"), says="wrong order"),
        wrong("updates the residual in place", "input-modified", ("tl.store(s_ptr", "tl.store(residual_ptr")),
    ],
}
