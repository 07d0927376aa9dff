from tritonlab.authoring import right, wrong

# fmt: off
POSITION = "base + i * stride_m + j * stride_n"
EMPTY = "torch.empty((m, n), dtype=x.dtype, device=x.device)"
MASK = "(rows < m) & (columns < n)"
ROWS = "    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]\n"
COLUMNS = "    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]\n"
GRID = "(triton.cdiv(m, BLOCK_M), triton.cdiv(n, BLOCK_N))"
LOAD_OFFSETS = "rows * stride_m + columns * stride_n"
STORE = "tl.store(out_ptr + rows * n + columns"
EXPAND = "x, y = x.expand(m, n), y.expand(m, n)"
MIRRORED = "(n - 1 - columns) * stride_n"
FLAT = (ROWS + COLUMNS, "    flat = tl.program_id(0).to(tl.int64) * 256 + tl.arange(0, 256)\n"
                        "    rows, columns = flat // n, flat % n\n")
LOOP = (
    (COLUMNS, "    for start in range(0, n, BLOCK_N):\n        columns = start + tl.arange(0, BLOCK_N)[None, :]\n"),
    ("    mask =", "        mask ="), ("    x = tl.load", "        x = tl.load"), ("    tl.store", "        tl.store"),
)
AUTOTUNE = ('@triton.autotune([triton.Config({"BLOCK_M": a, "BLOCK_N": b}) for a, b in [(32, 32), (8, 128)]], '
            'key=["m", "n"])\n@triton.jit')
ADDS_THE_BASE = (("(x_ptr + ", "(x_ptr + base + "), ("x_ptr, ", "x_ptr, base, "),
                 ("[grid](x, ", "[grid](x, x.storage_offset(), "))

ANSWERS = {
    "storage_positions": [
        right("tuples for rows", (f"[{POSITION} for j in range(n)]", f"tuple({POSITION} for j in range(n))")),
        wrong("no base", "wrong-value", ("base + ", ""), says="is at `base`"),
        wrong("contiguous formula", "wrong-value", (POSITION, "base + i * n + j"), says="only for a contiguous"),
        wrong("strides swapped", "wrong-value", ("(stride_m, stride_n)", "(stride_n, stride_m)"), says="swapped"),
        wrong("no column stride", "wrong-value", ("j * stride_n", "j"), says="should add `strides[1]`"),
        wrong("flat", "wrong-shape", (f"[{POSITION} for j in range(n)] for i in range(m)",
                                      f"{POSITION} for i in range(m) for j in range(n)"), says="one flat list"),
    ],
    "strided_copy": [
        right("a flat grid with 64-bit offsets", FLAT, (GRID, "(triton.cdiv(m * n, 256),)")),
        right("a program a row, with a loop", *LOOP, (GRID, "(m,)"), ("= 4, 8", "= 1, 64")),
        right("autotuned", ("@triton.jit", AUTOTUNE), ("n, BLOCK_M, BLOCK_N)", "n)"),
              (GRID, 'lambda meta: (triton.cdiv(m, meta["BLOCK_M"]), triton.cdiv(n, meta["BLOCK_N"]))')),
        right("a contiguous empty_like", ("= 4, 8", "= 32, 32"),
              (EMPTY, "torch.empty_like(x, memory_format=torch.contiguous_format)")),
        wrong("contiguous formula", "wrong-value", (LOAD_OFFSETS, "rows * n + columns"), says="share their offsets"),
        wrong("no column stride", "wrong-value", ("columns * stride_n", "columns"), says="column stride of 1"),
        wrong("stores with the input's strides", "wrong-value", (STORE, f"tl.store(out_ptr + {LOAD_OFFSETS}"),
              says="share their offsets"),
        wrong("strides swapped", "wrong-value", ("x.stride(0), x.stride(1)", "x.stride(1), x.stride(0)"),
              says="strides are swapped"),
        wrong("adds the storage offset", "out-of-bounds-read", *ADDS_THE_BASE, at="tl.load"),
        wrong("strides in bytes", "out-of-bounds-read",
              ("x.stride(0), x.stride(1)", "4 * x.stride(0), 4 * x.stride(1)")),
        wrong("a stride of 0 becomes 1", "out-of-bounds-read", ("x.stride(0)", "x.stride(0) or 1")),
        wrong("empty_like", "wrong-shape", (EMPTY, "torch.empty_like(x)"), says="not contiguous"),
        wrong("masks by offset", "out-of-bounds-write", (MASK, f"{LOAD_OFFSETS} < m * n")),
        wrong("one tile", "unwritten-output", (GRID, "(1, 1)"), ("= 4, 8", "= 128, 128")),
        wrong("through float16", "wrong-value", (", x, mask", ", x.to(tl.float16), mask")),
        wrong("contiguous first", "extra-work", ("    m, n = x.shape", "    x = x.contiguous()\n    m, n = x.shape"),
              says="`contiguous`", at="x.contiguous()"),
        wrong("returns a contiguous input", "input-modified",
              ("    m, n = x.shape", "    if x.is_contiguous():\n        return x\n    m, n = x.shape")),
    ],
    "broadcast_add": [
        right("broadcast_tensors and a flat grid", FLAT, (GRID, "(triton.cdiv(m * n, 256),)"),
              (EXPAND, "x, y = torch.broadcast_tensors(x, y)")),
        right("broadcast_shapes and a loop", *LOOP, ("    y = tl.load", "        y = tl.load"),
              (GRID, "(triton.cdiv(m, BLOCK_M),)"), ("= 8, 8", "= 16, 32"),
              ("max(x.shape[0], y.shape[0]), max(x.shape[1], y.shape[1])", "torch.broadcast_shapes(x.shape, y.shape)")),
        right("zeroes the strides by hand, in float32", ("= 8, 8", "= 32, 32"), ("x + y,", "x.to(tl.float32) + y,"),
              (EXPAND, "steps = lambda t: [s if size > 1 else 0 for size, s in zip(t.shape, t.stride())]"),
              ("*x.stride()", "*steps(x)"), ("*y.stride()", "*steps(y)")),
        wrong("never expands", "out-of-bounds-read", (EXPAND, "pass")),
        wrong("expands only y", "out-of-bounds-read", (EXPAND, "y = y.expand(m, n)"), at="x = tl.load"),
        wrong("takes x's shape", "error", ("max(x.shape[0], y.shape[0]), max(x.shape[1], y.shape[1])", "x.shape"),
              at="expand"),
        wrong("one pair of strides", "wrong-value", ("*y.stride()", "*x.stride()"), says="Each input needs its own"),
        wrong("materialises the broadcast", "extra-work", ("y.expand(m, n)", "y.expand(m, n).contiguous()")),
        wrong("empty_like", "wrong-shape", (EMPTY, "torch.empty_like(x)"), says="not contiguous"),
        wrong("product", "wrong-value", ("x + y,", "x * y,"), says="`x * y`"),
        wrong("in place", "input-modified", (EMPTY, "x")),
    ],
    "mirror": [
        right("a flat grid", FLAT, ("(triton.cdiv(m, 4), triton.cdiv(n, 8))", "(triton.cdiv(m * n, 256),)")),
        right("mirrors the store, in a loop", *LOOP, (MIRRORED, "columns * stride_n"),
              ("rows * n + columns", "rows * n + n - 1 - columns"), (", triton.cdiv(n, 8))", ",)"),
              ("BLOCK_N=8", "BLOCK_N=64")),
        right("a negative stride", (MIRRORED, "(n - 1) * stride_n + columns * -stride_n"),
              ("m, 4)", "m, 32)"), ("n, 8)", "n, 32)"), ("=4, BLOCK_N=8", "=32, BLOCK_N=32")),
        wrong("all three bugs", "out-of-bounds-read", *ADDS_THE_BASE, (MIRRORED, "(n - 1 - columns)"),
              (EMPTY, "torch.empty_like(x)")),
        wrong("adds the storage offset", "out-of-bounds-read", *ADDS_THE_BASE, at="tl.load"),
        wrong("no column stride", "wrong-value", (MIRRORED, "(n - 1 - columns)"), says="column stride of 1"),
        wrong("empty_like", "wrong-shape", (EMPTY, "torch.empty_like(x)"), says="not contiguous"),
        wrong("no parentheses", "out-of-bounds-read", (MIRRORED, "n - 1 - columns * stride_n")),
        wrong("off by one", "out-of-bounds-read", ("n - 1 - columns", "n - columns")),
        wrong("a plain copy", "wrong-value", (MIRRORED, "columns * stride_n"), says="plain copy"),
        wrong("PyTorch flips", "no-kernel", ("return out", "return x.flip(1).contiguous()")),
    ],
}
