from tritonlab.authoring import right, wrong

# fmt: off
INF = '-float("inf")'
LONGER = "max(len(x), len(y))"
ADD_STORE = "    tl.store(out_ptr + indices, x + y, mask=in_x | in_y)\n"
TWO_LAUNCHES = (
    ("def uneven_add(x, y):\n", """@triton.jit
def tail_kernel(x_ptr, stride, out_ptr, n):
    indices = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(out_ptr + indices, tl.load(x_ptr + indices * stride, mask=indices < n), mask=indices < n)


def uneven_add(x, y):
    x, y = sorted((x, y), key=len)
"""),
    (", other=0.0", ""), ("in_x | in_y", "in_x"), ("cdiv(n, 16)", "cdiv(len(x), 256)"), ("SIZE=16", "SIZE=256"),
    ("    return out", """    rest = n - len(x)
    tail_kernel[(triton.cdiv(rest, 512),)](y[len(x):], y.stride(0), out[len(x):], rest)
    return out"""),
)

SUM_BODY = """    columns = tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + row * row_stride + columns, mask=columns < length, other=0.0)
    tl.store(out_ptr + row, tl.sum(x.to(tl.float32), axis=0))
"""
SUM_LOOP = """    total = 0.0
    for start in range(0, length, BLOCK_SIZE):
        columns = start + tl.arange(0, BLOCK_SIZE)
        x = tl.load(x_ptr + row * row_stride + columns, mask=columns < length, other=0.0)
        total += tl.sum(x.to(tl.float32), axis=0)
    tl.store(out_ptr + row, total)
"""
WHOLE_ROW = (("out_ptr, BLOCK", "out_ptr, n, BLOCK"), ("out, BLOCK", "out, n, BLOCK"),
             ("columns < length", "columns < n"))
ROW_BLOCK = "triton.next_power_of_2(n)"

EXPONENT = "(x - tl.max(x, axis=0)) / temperature"
COLUMN_BODY = f"""    rows = tl.arange(0, BLOCK_SIZE)
    mask = rows < m
    x = tl.load(x_ptr + rows * stride_m + column * stride_n, mask=mask, other={INF}).to(tl.float32)
    weights = tl.exp({EXPONENT})
    tl.store(out_ptr + rows * n + column, weights / tl.sum(weights, axis=0), mask=mask)
"""
COLUMN_LOOP = f"""    for start in range(0, m, BLOCK_SIZE):
        rows = start + tl.arange(0, BLOCK_SIZE)
        x = tl.load(x_ptr + rows * stride_m + column * stride_n, mask=rows < m, other={INF}).to(tl.float32)
"""
ONLINE = f"""    top = {INF}
    total = 0.0
{COLUMN_LOOP}        higher = tl.maximum(top, tl.max(x, axis=0))
        total = total * tl.exp((top - higher) / temperature) + tl.sum(tl.exp((x - higher) / temperature), axis=0)
        top = higher
{COLUMN_LOOP}        tl.store(out_ptr + rows * n + column, tl.exp((x - top) / temperature) / total, mask=rows < m)
"""
COLUMN_TILES = (
    ("[(n,)]", "[(triton.cdiv(n, 2),)]"), ("tl.program_id(0)", "tl.program_id(0) * 2 + tl.arange(0, 2)[None, :]"),
    ("tl.arange(0, BLOCK_SIZE)", "tl.arange(0, BLOCK_SIZE)[:, None]"), ("rows < m", "(rows < m) & (column < n)"),
    ("axis=0", "axis=0, keep_dims=True"),
)

MORE_GUARDS = """    if x.device != weight.device:
        raise ValueError("two devices")
    if torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad):
        raise ValueError("no backward step")
"""
ACCEPTS, STRICT = "must refuse", "too strict"

ANSWERS = {
    "uneven_add": [
        right("tl.where, with blocks of 8", (", other=0.0", ""), ("16", "8"),
              ("x + y, mask", "tl.where(in_x, x, 0.0) + tl.where(in_y, y, 0.0), mask")),
        right("the overlap and the tail in two launches", *TWO_LAUNCHES),
        right("three stores", (", other=0.0", ""), ("16", "1024"),
              (ADD_STORE, "".join(ADD_STORE.replace("x + y", value).replace("in_x | in_y", mask) for value, mask in
                                  [("x + y", "in_x & in_y"), ("x", "in_x & ~in_y"), ("y", "in_y & ~in_x")]))),
        wrong("one mask for both loads", "out-of-bounds-read", ("mask=in_y", "mask=in_x"), at="y_ptr"),
        wrong("no other", "undefined-value", (", other=0.0", "")),
        wrong("stores only the overlap", "unwritten-output", ("in_x | in_y", "in_x & in_y")),
        wrong("hides the tail with zeros", "wrong-value", ("in_x | in_y", "in_x & in_y"), ("empty", "zeros"),
              says="values are lost"),
        wrong("as long as x", "wrong-shape", (LONGER, "len(x)"), ("in_x | in_y", "in_x"), says="as long as `x`"),
        wrong("a grid for x alone", "unwritten-output", ("cdiv(n,", "cdiv(len(x),")),
        wrong("the stride of x for both", "out-of-bounds-read", ("y.stride(0)", "x.stride(0)"), at="y_ptr"),
        wrong("PyTorch pads", "extra-work",
              ("    out = ", "    y = torch.nn.functional.pad(y, (0, n - len(y)))\n    out = ")),
    ],
    "sequence_sum": [
        right("a loop as far as the length", (SUM_BODY, SUM_LOOP), (ROW_BLOCK, "32")),
        right("loads the whole row, then selects", *WHOLE_ROW,
              ("tl.sum(x.to(tl.float32),", "tl.sum(tl.where(columns < length, x.to(tl.float32), 0.0),")),
        right("atomics into zeros", ("empty", "zeros"), ("tl.store", "tl.atomic_add"), (ROW_BLOCK, "512"),
              ("[(m,)]", "[(m, triton.cdiv(n, 512))]"), ("= tl.arange", "= tl.program_id(1) * BLOCK_SIZE + tl.arange")),
        wrong("ignores the lengths", "wrong-value", *WHOLE_ROW, says="whole row"),
        wrong("multiplies by the mask", "wrong-value", *WHOLE_ROW,
              ("tl.sum(x.to(tl.float32),", "tl.sum(x.to(tl.float32) * (columns < length),"), says="multiplied by 0"),
        wrong("the first length for all", "wrong-value", ("lengths_ptr + row", "lengths_ptr"), says="length of row 0"),
        wrong("one value too many", "wrong-value", ("< length", "<= length"), says="one value too many"),
        wrong("skips empty sequences", "unwritten-output", ("axis=0))", "axis=0), mask=length > 0)")),
        wrong("sums in the input's dtype", "wrong-value", (".to(tl.float32)", ""), says="rounded to the input's"),
        wrong("guesses the row stride", "out-of-bounds-read", ("x.stride(0)", "n")),
        wrong("reads the lengths on the host", "extra-work",
              (ROW_BLOCK, "triton.next_power_of_2(max(1, lengths.max().item()))")),
    ],
    "column_softmax": [
        right("an online normaliser", (COLUMN_BODY, ONLINE), ("triton.next_power_of_2(m)", "16")),
        right("two columns a program", *COLUMN_TILES),
        right("exp2, with one factor from the host",
              (f"tl.exp({EXPONENT})", "tl.exp2((x - tl.max(x, axis=0)) * temperature)"),
              ("n, temperature, BLOCK_SIZE=", "n, math.log2(math.e) / temperature, BLOCK_SIZE=")),
        wrong("along the rows", "wrong-value", ("*x.stride(), out, m, n", "*x.T.stride(), out, n, m"),
              ("[(n,)]", "[(m,)]"), ("of_2(m)", "of_2(n)"), ("rows * n + column", "column * m + rows"),
              says="along each row"),
        wrong("multiplies by the temperature", "wrong-value", ("/ temperature", "* temperature"), says="backwards"),
        wrong("divides before it shifts", "wrong-value",
              (EXPONENT, "x / temperature - tl.max(x / temperature, axis=0)"), says="large values themselves"),
        wrong("pads with 0", "wrong-value", (INF, "0.0"), says="masked lanes take a share"),
        wrong("stores a column as a row", "wrong-value", ("rows * n + column", "column * m + rows"),
              says="wrong places"),
        wrong("stores with the input's strides", "out-of-bounds-write",
              ("rows * n + column", "rows * stride_m + column * stride_n"), at="tl.store"),
        wrong("takes the column stride to be 1", "out-of-bounds-read", ("column * stride_n", "column"), at="tl.load"),
        wrong("pads with -1e9", "wrong-value", (INF, "-1e9"), says="masked lanes take a share"),
        wrong("no shift", "wrong-value", (EXPONENT, "x / temperature"), says="keeps the exponents in range"),
    ],
    "checked_gate": [
        right("asks a row whether it is contiguous", ("x.stride(1) != 1", "not x[0].is_contiguous()"),
              ("weight.stride(0) != 1", "not weight.is_contiguous()")),
        right("a range of widths", ("n % 16 != 0 or n > 1024", "n not in range(16, 1025, 16)"),
              (" or x.numel() == 0", " or not len(x)")),
        right("devices and gradients too", ("    out = ", MORE_GUARDS + "    out = ")),
        wrong("insists on a contiguous x", "error", ("x.stride(1) != 1", "not x.is_contiguous()"), says=STRICT),
        wrong("insists on a power of two", "error", ("n % 16 != 0", "n < 16 or n & (n - 1)"), says=STRICT),
        wrong("a multiple of 8 is enough", "wrong-value", ("n % 16", "n % 8"), says=ACCEPTS),
        wrong("lets an odd width in", "wrong-value", ("n % 16", "n // 2 % 8"), says=ACCEPTS),
        wrong("lets an empty x in", "wrong-value", (" or x.numel() == 0", ""), says=ACCEPTS),
        wrong("counts the weights", "wrong-value", ("weight.shape != (h,)", "weight.numel() != h"), says=ACCEPTS),
        wrong("any float", "wrong-value", ("x.dtype not in (torch.float32, torch.float16, torch.bfloat16)",
                                           "not x.is_floating_point()"), says=ACCEPTS),
        wrong("lets a broadcast weight in", "out-of-bounds-read", ("weight.stride(0) != 1", "weight.stride(0) > 1"),
              says="`ValueError`"),
        wrong("passes the width as the step", "out-of-bounds-read", ("(x, x.stride(0),", "(x, n,")),
        wrong("asserts", "error", ("raise ValueError(", "assert False, ("), says="An assertion failed"),
    ],
}
