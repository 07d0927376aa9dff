from tritonlab.authoring import right, wrong

# fmt: off
RAND = "tl.rand(seed, offsets)"
LANES = "tl.arange(0, BLOCK_SIZE)"
SCALED = "x / (1 - p)"
AUTOTUNE = '@triton.autotune([triton.Config({"BLOCK_SIZE": b}) for b in (128, 2048)], key=["n"])\n@triton.jit'
AUTOTUNED = (("@triton.jit", AUTOTUNE), (", BLOCK_SIZE=BLOCK_SIZE)", ")"),
             ("[(triton.cdiv(n, BLOCK_SIZE),)]", '[lambda meta: (triton.cdiv(n, meta["BLOCK_SIZE"]),)]'))
BIG = ("BLOCK_SIZE = 16", "BLOCK_SIZE = 256")
BIG_FAST = ("BLOCK_SIZE = 32", "BLOCK_SIZE = 256")
WEAVE = "tl.interleave(tl.interleave(u0, u2), tl.interleave(u1, u3))"
FIRST, SECOND = "tl.rand(seed, 2 * offsets)", "tl.rand(seed, 2 * offsets + 1)"


def four_stores(offsets):
    return (
        (f"    u = {WEAVE}\n", "    for w in tl.static_range(4):\n        u = (u0, u1, u2, u3)[w]\n"),
        (f"    offsets = pid * BLOCK_SIZE + {LANES}", f"        offsets = {offsets}"),
        *((f"    {start}", f"        {start}") for start in ("mask =", "x = tl.load", "tl.store")),
    )


ANSWERS = {
    "philox_round": [
        right("division and remainder", (">> 32", "// 2**32"), ("& 0xFFFFFFFF", "% 2**32")),
        wrong("whole products", "wrong-value", (" & 0xFFFFFFFF", ""), says="low 32 bits"),
        wrong("no key", "wrong-value", (" ^ k0", ""), (" ^ k1", ""), says="never mixed in"),
        wrong("key exchanged", "wrong-value", ("k0, k1 =", "k1, k0 ="), says="key are exchanged"),
        wrong("low halves exchanged", "wrong-value", ("k0, b &", "k0, a &"), ("k1, a &", "k1, b &"),
              says="low halves"),
        wrong("or for exclusive or", "wrong-value", ("^", "|")),
    ],
    "dropout": [
        right("blocks of 8", ("BLOCK_SIZE = 16", "BLOCK_SIZE = 8")),
        right("autotuned", *AUTOTUNED),
        right("scale from the host, 64-bit offsets", BIG, ("n, p, seed", "n, p, scale, seed"), (SCALED, "x * scale"),
              ("    out = torch", "    scale = 1 / (1 - p)\n    out = torch"), ("id(0)", "id(0).to(tl.int64)")),
        right("multiplies by the mask, with a constant p and no cast", BIG, (", other=0.0).to(tl.float32)", ")"),
              ("p, seed, BLOCK_SIZE: ", "p: tl.constexpr, seed, BLOCK_SIZE: "),
              (f"tl.where(keep, {SCALED}, 0.0)", "x * keep / (1 - p)")),
        right("zeros, and stores only survivors", BIG, ("empty_like", "zeros_like"),
              (f"tl.where(keep, {SCALED}, 0.0), mask=mask", f"{SCALED}, mask=mask & keep")),
        wrong("lanes as counters", "wrong-value", (RAND, f"tl.rand(seed, {LANES})"), says="Every block"),
        wrong("lanes as counters in a large block", "wrong-value", ("BLOCK_SIZE = 16", "BLOCK_SIZE = 4096"),
              (RAND, f"tl.rand(seed, {LANES})"), says="Every block"),
        wrong("seed + pid, lanes", "wrong-value", (RAND, f"tl.rand(seed + tl.program_id(0), {LANES})"),
              says="moved along by a block"),
        wrong("seed + pid, offsets", "wrong-value", ("rand(seed,", "rand(seed + tl.program_id(0),"),
              says="leave the seed alone"),
        wrong("one number a program", "wrong-value", (RAND, "tl.rand(seed, tl.program_id(0))"), says="one number"),
        wrong("no scaling", "wrong-value", (SCALED, "x"), says="not scaled"),
        wrong("divides by p", "wrong-value", (SCALED, "x / p"), says="divided by `p`"),
        wrong("inverted", "wrong-value", ("> p", "< p"), says="inverted"),
        wrong("keeps the low uniforms", "wrong-value", ("> p", "< 1 - p"), says="right share"),
        wrong("keeps ties", "wrong-value", BIG, ("> p", ">= p"), says="not `u >= p`"),
        wrong("32-bit seed", "wrong-value", BIG, ("(x, out, n, p, seed", "(x, out, n, p, seed % 2**32"),
              says="low 32 bits"),
        wrong("31-bit seed", "wrong-value", BIG, ("(x, out, n, p, seed", "(x, out, n, p, seed & 0x7FFFFFFF"),
              says="low 31 bits"),
        wrong("drops everything", "wrong-value", ("> p", "> 1")),
        wrong("through float16", "wrong-value", (".to(tl.float32)", ".to(tl.float16)")),
        wrong("constant seed", "compile-error", ("seed, BLOCK_SIZE: ", "seed: tl.constexpr, BLOCK_SIZE: "),
              says="every new seed"),
        wrong("a seed of its own", "not-reproducible", BIG, ("(x, out, n, p, seed", "(x, out, n, p, next(SEEDS)"),
              ("@triton.jit", "SEEDS = iter(range(2, 10**6))\n@triton.jit")),
        wrong("dropped elements unwritten", "unwritten-output", ("0.0), mask=mask", "0.0), mask=mask & keep")),
    ],
    "dither": [
        right("64-bit rows", ("id(0)", "id(0).to(tl.int64)"), ("x + first - second", "x + (first - second)")),
        right("flat blocks", ("row * n + columns", "row * BLOCK_SIZE + columns"), ("columns < n", "offsets < n"),
              ("[(m,)](x, out, n,", "[(triton.cdiv(m * n, 512),)](x, out, m * n,"),
              ("triton.next_power_of_2(n)", "512")),
        right("one call, split in two", (f"    first = {FIRST}\n", ""),
              (f"second = {SECOND}",
               "first, second = tl.split(tl.rand(seed, 2 * offsets[:, None] + tl.arange(0, 2)[None, :]))")),
        wrong("only the constant mended", "wrong-value", (FIRST, "tl.rand(seed + row, columns)"),
              (SECOND, "tl.rand(seed + row + 1, columns)"), says="next row's first"),
        wrong("still a constant", "compile-error", ("seed, BLOCK_SIZE: ", "seed: tl.constexpr, BLOCK_SIZE: "),
              says="every new seed"),
        wrong("seed + 1", "wrong-value", (FIRST, RAND), (SECOND, "tl.rand(seed + 1, offsets)"), says="`seed + 1`"),
        wrong("seed + row", "wrong-value", ("rand(seed,", "rand(seed + row,"), says="row is still added"),
        wrong("columns as counters", "wrong-value", ("2 * offsets", "2 * columns"), says="Every row"),
        wrong("overlapping counters", "wrong-value", ("2 * offsets", "offsets"), says="overlap"),
        wrong("one counter twice", "wrong-value", (SECOND, FIRST), says="they cancel"),
    ],
    "dropout_fast": [
        right("blocks of 8", ("BLOCK_SIZE = 32", "BLOCK_SIZE = 8")),
        right("autotuned", *AUTOTUNED),
        right("joined and reshaped", BIG_FAST,
              (WEAVE, "tl.reshape(tl.join(tl.join(u0, u2), tl.join(u1, u3)), (BLOCK_SIZE,))")),
        right("a tile four wide", BIG_FAST,
              (f"u = {WEAVE}", "w = tl.arange(0, 4)[None, :]\n    u = tl.where(w < 2, "
               "tl.where(w == 0, u0[:, None], u1[:, None]), tl.where(w == 2, u2[:, None], u3[:, None]))"),
              (f"pid * BLOCK_SIZE + {LANES}", "4 * counters[:, None] + w")),
        right("four loads and four stores", BIG_FAST, *four_stores("4 * counters + w")),
        right("a call for every element", BIG_FAST,
              ("pid * (BLOCK_SIZE // 4) + tl.arange(0, BLOCK_SIZE // 4)", f"(pid * BLOCK_SIZE + {LANES}) // 4"),
              (f"u = {WEAVE}", f"w = {LANES} % 4\n    u = tl.where(w < 2, "
               "tl.where(w == 0, u0, u1), tl.where(w == 2, u2, u3))")),
        wrong("a word for each quarter", "wrong-value",
              *four_stores("counters + (3 * pid + w) * (BLOCK_SIZE // 4)"), says="a quarter of the program's"),
        wrong("plain dropout", "wrong-value", ("u > p", f"{RAND} > p"), says="mask of `dropout`"),
        wrong("woven in order", "wrong-value", ("(u0, u2)", "(u0, u1)"), ("(u1, u3)", "(u2, u3)"), says="0, 2, 1, 3"),
        wrong("one word four times", "wrong-value", ("(u0, u2)", "(u0, u0)"), ("(u1, u3)", "(u0, u0)"),
              says="together"),
        wrong("counters in fours", "wrong-value", ("seed, counters", "seed, 4 * counters"), says="in fours"),
        wrong("counters from the offset", "wrong-value", ("pid * (BLOCK_SIZE // 4)", "pid * BLOCK_SIZE"),
              says="a quarter of it"),
        wrong("counters restart", "wrong-value", ("pid * (BLOCK_SIZE // 4) + ", ""), says="Every block"),
        wrong("no scaling", "wrong-value", (SCALED, "x"), says="not scaled"),
        wrong("keeps ties", "wrong-value", BIG_FAST, ("u > p", "u >= p"), says="not `u >= p`"),
        wrong("only whole groups", "unwritten-output", ("offsets < n", "offsets < n // 4 * 4")),
    ],
}
