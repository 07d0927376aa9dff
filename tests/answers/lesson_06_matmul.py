from tritonlab.authoring import right, wrong

# fmt: off
IEEE = 'tl.dot(a, b, input_precision="ieee")'
TILES = "16, 16, 16"
DOT = "acc += tl.dot(a, b)"
OWN = "a_ptr.dtype.element_ty"
A_OFFSETS = "rows[:, None] * a_stride_m + inner[None, :] * a_stride_k"
B_OFFSETS = "inner[:, None] * b_stride_k + columns[None, :] * b_stride_n"
GRID = "(triton.cdiv(m, BLOCK_M), triton.cdiv(n, BLOCK_N))"
ONE_AXIS = (
    ("tl.program_id(0)", "tl.program_id(0) // tl.cdiv(n, BLOCK_N)"),
    ("tl.program_id(1)", "tl.program_id(0) % tl.cdiv(n, BLOCK_N)"),
    (GRID, "(triton.cdiv(m, BLOCK_M) * triton.cdiv(n, BLOCK_N),)"),
)
WRAPPED_AND_BUMPED = (
    (f"""    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)
        a_offsets = {A_OFFSETS}
        b_offsets = {B_OFFSETS}
""", f"""    inner = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + {A_OFFSETS.replace("rows", "(rows % m)")}
    b_ptrs = b_ptr + {B_OFFSETS.replace("columns", "(columns % n)")}
    for step in range(tl.cdiv(k, BLOCK_K)):
"""),
    ("a_ptr + a_offsets, mask=(rows[:, None] < m) & (inner[None, :] < k)",
     "a_ptrs, mask=inner[None, :] < k - step * BLOCK_K"),
    ("b_ptr + b_offsets, mask=(inner[:, None] < k) & (columns[None, :] < n)",
     "b_ptrs, mask=inner[:, None] < k - step * BLOCK_K"),
    (DOT, "acc = tl.dot(a, b, acc)\n        a_ptrs += BLOCK_K * a_stride_k\n        b_ptrs += BLOCK_K * b_stride_k"),
)
AUTOTUNED = (
    ("@triton.jit", """@triton.autotune(
    [triton.Config(dict(BLOCK_M=m, BLOCK_N=n, BLOCK_K=k)) for m, n, k in [(32, 16, 32), (16, 16, 128)]], key=[]
)
@triton.jit"""),
    (GRID, 'lambda meta: (triton.cdiv(m, meta["BLOCK_M"]), triton.cdiv(n, meta["BLOCK_N"]))'),
    (", BLOCK_M, BLOCK_N, BLOCK_K)", ")"),
)
GRAM_DOT = "acc += tl.dot(left, right)"

ANSWERS = {
    "tile_steps": [
        right("clips the last step", ("start + block_k)", "min(start + block_k, len(b)))")),
        wrong("forgets the earlier steps", "wrong-value", ("] += sum", "] = sum"), says="only its own step"),
        wrong("a shallow copy", "wrong-value", ("[row[:] for row in acc]", "acc[:]"), says="Append a copy"),
        wrong("rounds the steps down", "wrong-shape", ("(0, len(b), ", "(0, len(b) - block_k + 1, "),
              says="short last step"),
        wrong("one row many times", "wrong-value", (" for _ in range(block_m)]", "] * block_m"),
              says="many times over"),
        wrong("always the first tile", "wrong-value", ("pid_m * block_m, pid_n * block_n", "0, 0"),
              says="program (0, 0)"),
        wrong("no mask on b", "error", ("load(b, d, left + j)", "b[d][left + j]"), says="overhang"),
    ],
    "tile_product": [
        right("three tf32 products", ('"ieee"', '"tf32x3"')),
        # Over the last axis: the compiler would turn a sum over the middle one into a tf32 product.
        right("broadcast and sum", (IEEE, "tl.sum(a[:, None, :] * tl.trans(b)[None, :, :], axis=2)")),
        right("the transposed product", (IEEE, "tl.trans(tl.dot(tl.trans(b), tl.trans(a), allow_tf32=False))")),
        wrong("the default precision", "wrong-value", (IEEE, "tl.dot(a, b)"), says="product in tf32"),
        wrong("lane by lane", "wrong-value", (IEEE, "a * b"), says="lane by lane"),
        wrong("b times a", "wrong-value", ("tl.dot(a, b", "tl.dot(b, a"), says="`b @ a`"),
        wrong("pads with 1", "wrong-value", ("other=0.0", "other=1.0"), says="Pad with 0"),
        wrong("pads only a", "undefined-value", ("b_mask, other=0.0", "b_mask"), at="b = tl.load"),
        wrong("one mask for all three", "out-of-bounds-read", ("=a_mask", "=c_mask"), ("=b_mask", "=c_mask")),
        wrong("a block that only just fits", "compile-error",
              ("BLOCK=16", "BLOCK=triton.next_power_of_2(max(m, n, k))"), at="tl.dot"),
    ],
    "matmul": [
        right("one grid axis, wrap-around and bumped pointers", *ONE_AXIS, *WRAPPED_AND_BUMPED, (TILES, "64, 32, 16")),
        right("tiles of 128", (TILES, "128, 128, 32"), (", BLOCK_N, BLOCK_K)", ", BLOCK_N, BLOCK_K, num_warps=8)")),
        right("autotuned, on float32 tiles", *AUTOTUNED, ("other=0.0)", "other=0.0).to(tl.float32)")),
        right("broadcast and sum", (TILES, "8, 8, 8"),
              (DOT, "acc += tl.sum(a.to(tl.float32)[:, :, None] * b.to(tl.float32)[None, :, :], axis=1)")),
        wrong("a 16-bit accumulator", "wrong-value", ("BLOCK_N), tl.float32", f"BLOCK_N), {OWN}"),
              (DOT, f"{DOT}.to(acc.dtype)"), says="accumulator has 16 bits"),
        wrong("rounds each step's product", "wrong-value", (DOT, f"{DOT}.to({OWN})"), says="Each step's product"),
        wrong("converts the tiles to float16", "wrong-value", ("other=0.0)", "other=0.0).to(tl.float16)"),
              says="converted to float16"),
        wrong("stores through float16", "wrong-value", (", acc, mask", ", acc.to(tl.float16), mask"),
              says="passes through float16"),
        wrong("no mask along K", "out-of-bounds-read", (" & (inner[None, :] < k)", ""), at="a = tl.load",
              says="a test along each of its axes"),
        wrong("no padding for b", "undefined-value", ("< n), other=0.0", "< n)"), at="b = tl.load"),
        wrong("keeps only the last step", "wrong-value", (DOT, "acc = tl.dot(a, b)"), says="Only the last step"),
        wrong("never moves along K", "wrong-value", ("start + tl.arange", "tl.arange"), says="first tiles again"),
        wrong("wraps round along K", "wrong-value",
              ("start + tl.arange(0, BLOCK_K)", "(start + tl.arange(0, BLOCK_K)) % k"),
              says="wrap round"),
        wrong("swaps b's strides", "wrong-value", ("*b.stride()", "b.stride(1), b.stride(0)"),
              says="strides of `b` have changed places"),
        wrong("assumes contiguous inputs", "wrong-value", ("*a.stride()", "k, 1"), ("*b.stride()", "n, 1"),
              says="each input as if it were contiguous"),
        wrong("assumes that b's column stride is 1", "wrong-value", ("*b.stride()", "b.stride(0), 1"),
              says="column stride of `b` to be 1"),
        wrong("swaps the grid's axes", "unwritten-output", ("[grid]", "[grid[::-1]]")),
        wrong("copies b", "extra-work", ("    (m, k), n =", "    b = b.contiguous()\n    (m, k), n =")),
    ],
    "gram_matrix": [
        right("larger tiles", ("cdiv(m, 16)", "cdiv(m, 64)"), ("BLOCK=16", "BLOCK=64")),
        right("recomputed offsets", ("        left_ptrs += BLOCK_K * stride_k\n", ""),
              ("        right_ptrs += BLOCK_K * stride_k\n", ""), ("_ptrs, mask", "_ptrs + start * stride_k, mask")),
        right("float32 tiles", (GRAM_DOT, "acc += tl.dot(left.to(tl.float32), right.to(tl.float32))")),
        wrong("the mask stands still", "out-of-bounds-read", ("start + inner < k", "inner < k"), at="left = tl.load",
              says="mask moves with the loop"),
        wrong("advances without the stride", "wrong-value", ("BLOCK_K * stride_k", "BLOCK_K"), says="times K's stride"),
        wrong("converts the tiles to float16", "wrong-value", ("other=0.0)", "other=0.0).to(tl.float16)"),
              says="converted to float16"),
        wrong("rounds the steps down", "wrong-value", ("range(0, k, ", "range(0, k - BLOCK_K + 1, "),
              says="short last step"),
        wrong("assumes a contiguous input", "wrong-value", ("*x.stride()", "k, 1"), says="as if it were contiguous"),
        wrong("rounds the grid down", "unwritten-output", ("triton.cdiv(m, 16)", "m // 16")),
    ],
}
