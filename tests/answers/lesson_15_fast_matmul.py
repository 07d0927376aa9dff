from tritonlab.authoring import right, wrong

# fmt: off
LARGE = """        triton.Config({"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64}, num_warps=8, num_stages=3),\n"""
SMALL = '"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 32'
# Most answers drop the large configuration, which is slow to compile.
ONE_CONFIG = (LARGE, "")
TILE = "tile_m, tile_n = top + place % height, place // height"
TILE_COUNT = 'triton.cdiv(m, meta["BLOCK_M"]) * triton.cdiv(n, meta["BLOCK_N"]),'
ROW_MAJOR = (TILE, "tile_m, tile_n = pid // tiles_n, pid % tiles_n")
PERSISTENT = (
    ONE_CONFIG,
    ("@triton.autotune(", """@triton.jit
def one_tile(pid, a_ptr, a_m, a_k, b_ptr, b_k, b_n, c_ptr, m, n, k, group_m, BLOCK: tl.constexpr):
    tiles_m, tiles_n = tl.cdiv(m, BLOCK), tl.cdiv(n, BLOCK)
    tile_m, tile_n = tl.swizzle2d(pid // tiles_n, pid % tiles_n, tiles_m, tiles_n, group_m)
    rows, columns = tile_m * BLOCK + tl.arange(0, BLOCK)[:, None], tile_n * BLOCK + tl.arange(0, BLOCK)[None, :]
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for d in range(k):
        a = tl.load(a_ptr + rows * a_m + d * a_k, mask=rows < m, other=0.0).to(tl.float32)
        acc += a * tl.load(b_ptr + d * b_k + columns * b_n, mask=columns < n, other=0.0)
    tl.store(c_ptr + rows * n + columns, acc, mask=(rows < m) & (columns < n))


@triton.jit
def persistent_kernel(a_ptr, a_m, a_k, b_ptr, b_k, b_n, c_ptr, m, n, k, group_m, tiles):
    for pid in range(tl.program_id(0), tiles, tl.num_programs(0)):
        one_tile(pid, a_ptr, a_m, a_k, b_ptr, b_k, b_n, c_ptr, m, n, k, group_m, 32)


@triton.autotune("""),
    ("grouped_matmul_kernel[grid]", "persistent_kernel[(3,)]"),
    ("k, group_m)", "k, group_m, triton.cdiv(m, 32) * triton.cdiv(n, 32))"),
)

BIAS = """    if bias_ptr is not None:
        acc += tl.load(bias_ptr + columns, mask=columns < n, other=0.0).to(tl.float32)
"""
SILU = """    if SILU:
        acc = acc * tl.sigmoid(acc)
"""
STORE = "    tl.store(out_ptr + rows * n + columns, acc, mask=(rows < m) & (columns < n))\n"
LINEAR_LOOP = "    for start in range(0, k, BLOCK_K):\n"
LINEAR_DOT = "        acc += tl.dot(x, weight)\n"
SECOND_PASS = (
    ("def fused_linear(", """@triton.jit
def round_kernel(x_ptr, out_ptr, n):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets, mask=offsets < n), mask=offsets < n)


def fused_linear("""),
    ("dtype=x.dtype", "dtype=torch.float32"),
    ("    return out", """    rounded = torch.empty_like(out, dtype=x.dtype)
    round_kernel[(triton.cdiv(m * n, 1024),)](out, rounded, m * n)
    return rounded"""),
)

CODES = "codes = (byte >> (down % 2 * 4)) & 15"
LEVELS = "levels = codes.to(x.dtype) - 8"
SCALED_DOT = "acc += tl.dot(x, levels) * scale.to(tl.float32)"
BYTES = "byte = tl.load(packed_ptr + down // 2 * n + columns, mask=(down < k) & (columns < n), other=0)"
TWO_DOTS = (
    ("start + tl.arange(0, GROUP_SIZE)", "start + 2 * tl.arange(0, GROUP_SIZE // 2)"),
    (CODES, "odd = tl.load(x_ptr + rows * k + across + 1, mask=(rows < m) & (across < k), other=0.0)"),
    (LEVELS, "low, high = (byte & 15).to(x.dtype) - 8, (byte >> 4).to(x.dtype) - 8"),
    ("tl.dot(x, levels)", "tl.dot(odd, high, tl.dot(x, low))"),
)
SPLIT_K = (
    ("range(0, k, GROUP_SIZE)", "range(tl.program_id(2) * GROUP_SIZE, k, 2 * GROUP_SIZE)"),
    ("out_ptr + rows", "out_ptr + tl.program_id(2) * m * n + rows"),
    ("def int4_matmul(", """@triton.jit
def add_halves_kernel(halves_ptr, out_ptr, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out_ptr + i, tl.load(halves_ptr + i, i < n, 0.0) + tl.load(halves_ptr + n + i, i < n, 0.0), i < n)


def int4_matmul("""),
    ("    int4_matmul_kernel[grid](x, packed, scales, out,", """    halves = x.new_empty((2, m, n), dtype=torch.float32)
    int4_matmul_kernel[(*grid, 2)](x, packed, scales, halves,"""),
    ("    return out", "    add_halves_kernel[(triton.cdiv(m * n, 1024),)](halves, out, m * n)\n    return out"),
)
UNPACKED_FIRST = (
    (BYTES, BYTES.replace("down // 2", "down")),
    (CODES, "codes = byte"),
    ("def int4_matmul(", """@triton.jit
def unpack_kernel(packed_ptr, codes_ptr, n, size):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    byte = tl.load(packed_ptr + i // n // 2 * n + i % n, mask=i < size, other=0)
    tl.store(codes_ptr + i, (byte >> (i // n % 2 * 4)) & 15, mask=i < size)


def int4_matmul("""),
    ("    int4_matmul_kernel[grid](x, packed,", """    codes = packed.new_empty((k, n))
    unpack_kernel[(triton.cdiv(k * n, 1024),)](packed, codes, n, k * n)
    int4_matmul_kernel[grid](x, codes,"""),
)

IN_IMAGE = "(row >= 0) & (row < height) & (column >= 0) & (column < width)"
IN_FILTER = "across // filter_w % filter_h, across % filter_w"
CHANNELS_FASTEST = (
    ("channel = across // (filter_h * filter_w)", "channel, place = across % channels, across // channels"),
    (IN_FILTER, "place // filter_w, place % filter_w"),
    ("columns * k + down", "columns * k + down % channels * filter_h * filter_w + down // channels"),
)
IM2COL = (
    ("out_ptr, out_h, out_w,\n", "patches_ptr, out_ptr, out_h, out_w,\n"),
    ("        weight = tl.load", """        mine = (rows < m) & (across < k)
        patch_ptrs = patches_ptr + (tl.program_id(1) * m + rows) * k + across
        tl.store(patch_ptrs, patches, mask=mine)
        tl.debug_barrier()
        patches = tl.load(patch_ptrs, mask=mine, other=0.0)
        weight = tl.load"""),
    ("filter_w, out, out_h", "filter_w, x.new_empty((triton.cdiv(n, BLOCK_N), m, k)), out, out_h"),
)

ANSWERS = {
    "grouped_order": [
        right("no divmod", ("divmod(pid, group_m * tiles_n)", "pid // tiles_n // group_m, pid % (group_m * tiles_n)")),
        wrong("every group is full", "wrong-value", ("min(tiles_m - top, group_m)", "group_m"),
              says="as if it were full"),
        wrong("the remainder of pid", "wrong-value", ("place % height", "pid % height"), says="not of `pid`"),
        wrong("row-major", "wrong-value", ("top + place % height, place // height", "divmod(pid, tiles_n)"),
              says="row-major"),
        wrong("one group", "wrong-value", ("top + place % height, place // height", "pid % tiles_m, pid // tiles_m"),
              says="whole columns"),
        wrong("forgets the group's top", "wrong-value", ("top + place", "place"), says="first one's rows"),
    ],
    "grouped_matmul": [
        right("swizzle2d on a 2-D grid, with oblong tiles", ONE_CONFIG,
              (SMALL, '"BLOCK_M": 16, "BLOCK_N": 64, "BLOCK_K": 16'),
              (TILE, "tile_m, tile_n = tl.swizzle2d(tl.program_id(1), pid, tiles_m, tiles_n, group_m)"),
              (TILE_COUNT, 'triton.cdiv(n, meta["BLOCK_N"]), triton.cdiv(m, meta["BLOCK_M"])')),
        right("spare programs in a full last group", ONE_CONFIG,
              (TILE, "tile_m, tile_n = top + place % group_m, place // group_m"),
              ('triton.cdiv(m, meta["BLOCK_M"])', 'triton.cdiv(m, group_m * meta["BLOCK_M"]) * group_m')),
        right("each tile stored in two parts", ONE_CONFIG,
              ("acc, mask=(rows < m) & (columns < n))", """acc, mask=(rows < m) & (columns < n) & (columns % 2 == 1))
    tl.store(c_ptr + rows * n + columns, acc, mask=(rows < m) & (columns < n) & (columns % 2 == 0))""")),
        wrong("row-major", "extra-work", ONE_CONFIG, ROW_MAJOR, says="That is row-major order"),
        wrong("row-major, with large tiles", "extra-work", ONE_CONFIG, ROW_MAJOR,
              (SMALL, '"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 16'), says="That is row-major order"),
        wrong("lesson 06's grid", "extra-work", ONE_CONFIG, (TILE, "tile_m, tile_n = pid, tl.program_id(1)"),
              (") * triton.cdiv(n,", "), triton.cdiv(n,"), says="whole columns"),
        wrong("the remainder of pid", "extra-work", ONE_CONFIG, ("place % height", "pid % height"),
              says="not of `pid`"),
        wrong("assumes contiguous inputs", "out-of-bounds-read", ONE_CONFIG, ("*a.stride()", "k, 1")),
        wrong("ignores group_m", "extra-work", ONE_CONFIG, ("k, group_m)", "k, 2)"), says="that you are given"),
        wrong("persistent", "extra-work", *PERSISTENT, says="several tiles"),
        wrong("every group is full", "unwritten-output", ONE_CONFIG, ("tl.minimum(tiles_m - top, group_m)", "group_m")),
        wrong("a grid for the large tiles only", "unwritten-output", ('meta["BLOCK_M"]', "128"),
              ('meta["BLOCK_N"]', "128"), says="a function of `meta`"),
        wrong("a grid for the small tiles only", "out-of-bounds-read", ('meta["BLOCK_M"]', "32"),
              ('meta["BLOCK_N"]', "32"), says="a function of `meta`"),
        wrong("passes the block sizes", "error", ("k, group_m)", "k, group_m, BLOCK_M=32)"), says="BLOCK_M"),
    ],
    "fused_linear": [
        right("starts from the bias", (BIAS, ""), (LINEAR_LOOP, BIAS + LINEAR_LOOP), ("32, 32, 32", "16, 64, 16")),
        right("a division", ("acc * tl.sigmoid(acc)", "acc / (1 + tl.exp(-acc))")),
        right("run-time flags", ("SILU: tl.constexpr", "has_bias, SILU"), ("bias_ptr is not None", "has_bias"),
              ("weight, bias, out, m, n, k, silu",
               "weight, x if bias is None else bias, out, m, n, k, bias is not None, silu")),
        wrong("the activation first", "wrong-value", (BIAS + SILU, SILU + BIAS), says="It goes in first"),
        wrong("the sigmoid alone", "wrong-value", ("acc * tl.sigmoid", "tl.sigmoid"), says="sigmoid alone"),
        wrong("exp overflows", "wrong-value", ("tl.sigmoid(acc)", "tl.exp(acc) / (1 + tl.exp(acc))"),
              says="`inf / inf`"),
        wrong("SiLU only with a bias", "wrong-value", ("if SILU:", "if SILU and bias_ptr is not None:"),
              says="independent"),
        wrong("the bias by row", "wrong-value",
              ("bias_ptr + columns, mask=columns < n", "bias_ptr + rows, mask=rows < n"), says="down the rows"),
        wrong("the bias at each step", "wrong-value",
              (BIAS, BIAS.replace("    if", "        if").replace("  acc", "      acc")), says="at every step"),
        wrong("rounds the product", "wrong-value",
              (BIAS, "    acc = acc.to(x_ptr.dtype.element_ty).to(tl.float32)\n" + BIAS), says="before the epilogue"),
        wrong("no mask on the bias", "out-of-bounds-read", (", mask=columns < n, other=0.0", ""), at="bias_ptr"),
        wrong("stores before and after", "extra-work", (BIAS, STORE + BIAS), says="a second time"),
        wrong("a second kernel", "extra-work", *SECOND_PASS, says="not the result"),
    ],
    "int4_matmul": [
        right("a product for each nibble", *TWO_DOTS),
        right("takes the eights off afterwards", (LEVELS, "eights = 8 * tl.sum(x.to(tl.float32), axis=1)[:, None]"),
              ("tl.dot(x, levels)", "(tl.dot(x, codes.to(x.dtype)) - eights)")),
        right("K split between two programs", *SPLIT_K, ("16, 32", "32, 16")),
        wrong("subtracts in uint8", "wrong-value", (CODES, "codes = tl.where(down % 2 == 0, byte & 15, byte >> 4)"),
              (LEVELS, "levels = (codes - 8).to(x.dtype)"), says="wraps round"),
        wrong("forgets the 8", "wrong-value", (" - 8", ""), says="Subtract 8"),
        wrong("swaps the nibbles", "wrong-value", ("down % 2 * 4", "4 - down % 2 * 4"), says="changed places"),
        wrong("keeps the high nibble", "wrong-value", (" & 15", ""), says="whole byte"),
        wrong("the first scale throughout", "wrong-value", ("start // GROUP_SIZE * n + ", ""),
              says="first row of `scales`"),
        wrong("scales the whole accumulator", "wrong-value", (SCALED_DOT, "acc = tl.dot(x, levels, acc) * scale"),
              says="whole accumulator"),
        wrong("rounds the weights", "wrong-value", (SCALED_DOT, "acc += tl.dot(x, levels * scale)"),
              says="rounded to 16 bits"),
        wrong("a byte for each row", "out-of-bounds-read", ("down // 2", "down"), at="byte = "),
        wrong("unpacks to memory", "extra-work", *UNPACKED_FIRST, says="Unpack each tile"),
    ],
    "conv2d": [
        right("oblong tiles", ("32, 32, 16", "16, 64, 32")),
        right("channels vary fastest along K", *CHANNELS_FASTEST),
        right("the transposed product",
              ("tl.dot(patches, weight)", "tl.trans(tl.dot(tl.trans(weight), tl.trans(patches)))")),
        wrong("masks by offset", "wrong-value",
              (IN_IMAGE, "(row * width + column >= 0) & (row * width + column < height * width)"),
              says="neighbouring row"),
        wrong("no lower bounds", "out-of-bounds-read", (IN_IMAGE, "(row < height) & (column < width)"),
              at="patches = "),
        wrong("forgets the padding", "wrong-value", (" - padding\n", "\n"), says="image's corner"),
        wrong("forgets the stride", "wrong-value", (" * stride + ", " + "), says="one pixel apart"),
        wrong("the filter's rows vary fastest", "wrong-value",
              (IN_FILTER, "across % filter_h, across // filter_h % filter_w"), says="rows and columns"),
        wrong("the filter's sides swapped", "wrong-value",
              (IN_FILTER, "across // filter_h % filter_w, across % filter_h"), says="height and width"),
        wrong("the filter's row never wraps", "wrong-value", (" % filter_h,", ","), says="must start again"),
        wrong("forgets the image", "wrong-value", ("image * channels + channel", "channel"), says="first one's result"),
        wrong("stores a matrix", "wrong-value", ("out_ptr + out_offsets", "out_ptr + rows * n + columns"),
              says="whole plane"),
        wrong("pads with PyTorch", "extra-work",
              ("    (images, ", "    x, padding = torch.nn.functional.pad(x, (padding,) * 4), 0\n    (images, ")),
        wrong("writes the patch matrix", "extra-work", *IM2COL, says="not the result"),
    ],
}
