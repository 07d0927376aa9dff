from tritonlab.authoring import right, wrong

# fmt: off
WIDEN = ".to(tl.float32)"
NO_COLUMN_STRIDE = ("columns * dy_column_stride", "columns")
NO_STRIDES = (NO_COLUMN_STRIDE, ("row * dy_row_stride", "row * n"))
COPIES_DY = ("dy, *dy.stride()", "dy.contiguous(), n, 1")
ONE_BLOCK = "triton.next_power_of_2(n)"


def row_tiles(grid):
    """Edits that give each program of a one-row kernel a tile of four rows."""
    return (
        ("row = tl.program_id(0)\n", "row = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None]\n"),
        ("tl.arange(0, BLOCK_SIZE)", "tl.arange(0, BLOCK_SIZE)[None, :]"),
        ("mask = columns < n", "mask = (columns < n) & (row < m)"),
        (" n, BLOCK_SIZE: tl", " m, n, BLOCK_SIZE: tl"), (grid, grid.replace("m,", "triton.cdiv(m, 4),")),
    )


SOFTMAX_LOADS = f"""\
    dy_offsets = row * dy_row_stride + columns * dy_column_stride
    y = tl.load(y_ptr + row * n + columns, mask=mask, other=0.0){WIDEN}
    dy = tl.load(dy_ptr + dy_offsets, mask=mask, other=0.0){WIDEN}
"""
SOFTMAX_LOOP = """\
    for start in range(0, n, BLOCK_SIZE):
        columns = start + tl.arange(0, BLOCK_SIZE)
        mask = columns < n
""" + SOFTMAX_LOADS.replace("    ", "        ")
TWO_PASSES = (
    (SOFTMAX_LOADS + "    average = tl.sum(y * dy, axis=0)\n",
     f"    average = 0.0\n{SOFTMAX_LOOP}        average += tl.sum(y * dy, axis=0)\n{SOFTMAX_LOOP}    "),
    (ONE_BLOCK, "128"),
)

OVER_P = ("dy / (1 - p)", "dy / p")
STORAGE_COUNTERS = ("tl.rand(seed, row * n + columns)", "tl.rand(seed, offsets)")
EMPTY_LIKE = ("torch.empty((m, n), dtype=dy.dtype, device=dy.device)", "torch.empty_like(dy)")
FLAT_BLOCKS = (
    ("    row = tl.program_id(0)\n", "    flat = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)\n"),
    ("columns = tl.program_id(1) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)", "row, columns = flat // n, flat % n"),
    ("mask = columns < n", "mask = row < m"), ("dx_ptr, n,", "dx_ptr, m, n,"), ("dx, n,", "dx, m, n,"),
    (f"min(1024, {ONE_BLOCK})", "512"), ("(m, triton.cdiv(n, block_size))", "(triton.cdiv(m * n, block_size),)"),
)

ROW_LOOP = "range(first, tl.minimum(first + ROWS, m))"
DS = "scale * (dnormalised - normalised * overlap)"
SECOND_LAUNCH = "    sum_partials_kernel[(triton.cdiv(n, 1024),)](partials, dweight, count, n, BLOCK_SIZE=1024)\n"
STORE_PARTIAL = "tl.store(partials_ptr + program * n + columns, partial, mask=mask)"
ATOMICS = (
    ("torch.empty((count, n)", "torch.zeros((1, n)"), ("dweight, count, n", "dweight, 1, n"), ("ROWS = 4", "ROWS = 16"),
    (STORE_PARTIAL, "tl.atomic_add(partials_ptr + columns, partial, mask=mask)"),
)

SLOPE = "sigmoid + gate * sigmoid * (1 - sigmoid)"
SAVES_THE_SIGMOID = (
    ("up_stride, y_ptr,", "up_stride, y_ptr, sigmoid_ptr,"), ("dup_ptr,\n", "dup_ptr, sigmoid_ptr,\n"),
    ("    tl.store(y_ptr", "    tl.store(sigmoid_ptr + row * n + columns, sigmoid, mask=mask)\n    tl.store(y_ptr"),
    ("tl.sigmoid(gate)\n    slope", "tl.load(sigmoid_ptr + row * n + columns, mask=mask)\n    slope"),
    ("ctx.save_for_backward(gate, up)",
     "sigmoid = gate.new_empty(gate.shape, dtype=torch.float32)\n        ctx.save_for_backward(gate, up, sigmoid)"),
    ("up = ctx.saved", "up, sigmoid = ctx.saved"), (" y, n,", " y, sigmoid, n,"), ("dup, n,", "dup, sigmoid, n,"),
)
AS_AN_OPERATOR = (
    ("        ctx.save_for_backward(gate, up)\n", ""),
    ("def forward(ctx, gate, up):", "def forward(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:"),
    ("def trainable_swiglu(", """\
operator = torch.library.custom_op("tritonlab_tests::swiglu", SwiGLU.forward, mutates_args=())
operator.register_autograd(SwiGLU.backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
def trainable_swiglu("""),
    ("SwiGLU.apply", "operator"),
)

ANSWERS = {
    "scaling_backward": [
        right("backwards, and a list", ("in range(n)", "in reversed(range(n))"),
              ("return dx, dscale, dweight", "return [dx, dscale, dweight]")),
        wrong("no dy in dx", "wrong-value", ("= dy[i][j] * scale", "= scale"), says="slopes alone"),
        wrong("x in dx", "wrong-value", ("= dy[i][j] * scale", "= dy[i][j] * x[i][j] * scale"), says="has `x` in it"),
        wrong("no dy in dscale", "wrong-value", ("dscale[i] += dy[i][j] *", "dscale[i] +="), says="`dscale` adds up"),
        wrong("no dy in dweight", "wrong-value", ("dweight[j] += dy[i][j] *", "dweight[j] +="),
              says="`dweight` adds up"),
        wrong("no dy at all", "wrong-value", ("dy[i][j] * ", ""), says="`dy` is left out"),
        wrong("exchanged", "wrong-value", ("return dx, dscale, dweight", "return dx, dweight, dscale"),
              says="exchanged"),
        wrong("overwrites dweight", "wrong-value", ("dweight[j] +=", "dweight[j] ="), says="last row's term"),
        wrong("a mean over the rows", "wrong-value", ("* x[i][j] * scale[i]", "* x[i][j] * scale[i] / m"),
              says="is a mean"),
        wrong("divides by a factor", "error", ("dy[i][j] * x[i][j] * weight[j]", "dx[i][j] * x[i][j] / scale[i]"),
              says="may be 0"),
    ],
    "softmax_backward": [
        right("two passes, with blocks of 128", *TWO_PASSES),
        right("four rows a program", *row_tiles("[(m,)]"), ("dx, n,", "dx, m, n,"),
              ("axis=0", "axis=1, keep_dims=True")),
        right("multiplied out", ("y * (dy - average)", "y * dy - y * average")),
        wrong("the diagonal alone", "wrong-value", ("y * (dy - average)", "y * (1 - y) * dy"), says="diagonal"),
        wrong("an unweighted sum", "wrong-value", ("tl.sum(y * dy", "tl.sum(dy"), says="weighted"),
        wrong("stays in 16 bits", "wrong-value", (WIDEN, ""), says="done in 16 bits"),
        wrong("takes dy to be contiguous", "wrong-value", *NO_STRIDES, says="as if it were contiguous"),
        wrong("pads both with -inf", "wrong-value", ("other=0.0", "other=-math.inf"), says="padding is infinite"),
        wrong("pads y with -inf", "wrong-value",
              ("columns, mask=mask, other=0.0", "columns, mask=mask, other=-math.inf"), says="padding is infinite"),
        wrong("no padding", "undefined-value", (", other=0.0", ""), at="tl.load"),
        wrong("copies dy", "extra-work", COPIES_DY, at="contiguous"),
    ],
    "dropout_backward": [
        right("flat blocks", *FLAT_BLOCKS),
        right("blocks of 128, scaled on the host", (f"min(1024, {ONE_BLOCK})", "128"), ("/ (1 - p), 0", "* scale, 0"),
              ("dx_ptr, n, p,", "dx_ptr, n, p, scale,"), ("dx, n, p,", "dx, n, p, 1 / (1 - p),")),
        right("multiplies by the mask", ("tl.where(keep, dy / (1 - p), 0.0)", f"dy * keep{WIDEN} / (1 - p)")),
        wrong("unchanged", "wrong-value", OVER_P, STORAGE_COUNTERS, EMPTY_LIKE, says="divided by `p`"),
        wrong("storage offsets for counters", "wrong-value", STORAGE_COUNTERS, says="storage offsets"),
        wrong("empty_like", "wrong-shape", EMPTY_LIKE, says="contiguous"),
        wrong("undoes the scaling", "wrong-value", ("dy / (1 - p)", "dy * (1 - p)"), says="does not undo"),
        wrong("columns for counters", "wrong-value", ("seed, row * n + columns", "seed, columns"), says="same mask"),
        wrong("a seed of 32 bits", "wrong-value", ("dx, n, p, seed,", "dx, n, p, seed % 2**32,"), says="low 32 bits"),
    ],
    "rmsnorm_backward": [
        right("a row a program, and the cube of scale", ("ROWS = 4", "ROWS = 1"),
              (DS, "dnormalised * scale - tl.sum(dnormalised * s, axis=0) * scale * scale * scale * s / n")),
        right("three programs take turns", (ROW_LOOP, "range(program, m, tl.num_programs(0))"),
              ("triton.cdiv(m, ROWS)", "3"), ("tl.rsqrt(", "1 / tl.sqrt(")),
        right("atomics into a float32 total", *ATOMICS),
        wrong("scale as a constant", "wrong-value", (DS, "scale * dnormalised"), says="as a constant"),
        wrong("overlap over the block", "wrong-value", ("normalised, axis=0) / n", "normalised, axis=0) / BLOCK_SIZE"),
              says="over the block"),
        wrong("overlap from s", "wrong-value", ("sum(dnormalised * normalised", "sum(dnormalised * s"),
              says="made from `s`"),
        wrong("overlap by itself", "wrong-value", ("normalised * overlap", "overlap"), says="by itself"),
        wrong("a sum of squares", "wrong-value", ("/ n + eps", "+ eps"), says="sum of the squares"),
        wrong("squares over the block", "wrong-value", ("/ n + eps", "/ BLOCK_SIZE + eps"),
              says="recompute has a mean over the block"),
        wrong("overwrites the partial", "wrong-value", ("partial +=", "partial ="), says="last of each program's rows"),
        wrong("16-bit partials", "wrong-value", ("dtype=torch.float32", "dtype=x.dtype"), says="tensor float32"),
        wrong("a full last program", "out-of-bounds-read", (ROW_LOOP, "range(first, first + ROWS)"), at="x_ptr"),
        wrong("every program stores dweight", "race", ("partials_ptr + program * n", "partials_ptr"),
              ("ds, partials, m", "ds, dweight, m"), (SECOND_LAUNCH, "")),
        wrong("the last sum in PyTorch", "extra-work", (SECOND_LAUNCH, "    dweight = partials.sum(0).to(x.dtype)\n"),
              at="partials.sum"),
    ],
    "trainable_swiglu": [
        right("four rows a program", *row_tiles("[(m,)]"), (" n, triton.next", " m, n, triton.next")),
        right("saves the sigmoid", *SAVES_THE_SIGMOID),
        right("an operator, with the sigmoid written out", *AS_AN_OPERATOR,
              ("tl.sigmoid(gate)", "1 / (1 + tl.exp(-gate))"), (SLOPE, "sigmoid * (1 + gate - gate * sigmoid)")),
        wrong("the sigmoid as a constant", "wrong-value", (SLOPE, "sigmoid"), says="as a constant"),
        wrong("the sigmoid's slope", "wrong-value", (SLOPE, "sigmoid * (1 - sigmoid)"), says="sigmoid alone"),
        wrong("no gate in the slope", "wrong-value", (SLOPE, "sigmoid + sigmoid * (1 - sigmoid)"),
              says="path through the sigmoid lacks"),
        wrong("gradients exchanged", "wrong-value", ("return dgate, dup", "return dup, dgate"), says="exchanged"),
        wrong("no dy", "wrong-value", ("columns, dy * ", "columns, "), says="all ones"),
        wrong("no column stride", "wrong-value", NO_COLUMN_STRIDE, says="`dy.stride(1)`"),
        wrong("an exponential that overflows", "wrong-value",
              ("tl.sigmoid(gate)", "tl.exp(gate) / (1 + tl.exp(gate))"), says="overflows"),
        wrong("forward for apply", "error", ("        ctx.save_for_backward(gate, up)\n", ""),
              ("SwiGLU.apply(", "SwiGLU.forward(None, "), says="no `grad_fn`"),
        wrong("copies dy", "extra-work", COPIES_DY, at="contiguous"),
    ],
}
