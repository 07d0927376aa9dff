from tritonlab.authoring import right, wrong

# fmt: off
COLUMNS = "for (int column = threadIdx.x; column < n; column += kThreads) {"
CHUNKS = (COLUMNS, "for (int each = (n + kThreads - 1) / kThreads, column = threadIdx.x * each;"
                   " column < min(n, (int)(threadIdx.x + 1) * each); ++column) {")
THREAD_0_ALONE = (COLUMNS, "for (int column = 0; threadIdx.x == 0 && column < n; ++column) {")

FIRST_VALUE = "float top = lane < n ? x[row * row_stride + lane] : -INFINITY;"
WARP_FOLD = "top = fmaxf(top, __shfl_down_sync(0xffffffff, top, offset));"

SECOND_FOLD = """    if (warp == 0) {
        total = warp_sum(lane < kWarps ? partials[lane] : 0.0f);
        if (lane == 0) out[row] = total;
    }
"""
FOUR_AT_ONCE = f"""const float* start = x + row * row_stride;
    int quads = (size_t)start % 16 == 0 ? n / 4 : 0;
    for (int i = threadIdx.x; i < quads; i += kThreads) {{
        float4 four = ((const float4*)start)[i];
        total += four.x + four.y + four.z + four.w;
    }}
    {COLUMNS.replace("= threadIdx.x", "= 4 * quads + threadIdx.x")}"""

FIRST_BARRIER = "scratch[t] = top;\n    __syncthreads();"
NO_FIRST_BARRIER = (FIRST_BARRIER, "scratch[t] = top;")
SOME_SLOTS = ("scratch[t] = top;", "if (t < n) scratch[t] = top;")
BARRIER_IN_BRANCH = ("        }\n        __syncthreads();", "            __syncthreads();\n        }")

REUSE_BARRIER = "    __syncthreads();  // Every warp has read the maxima before any writes its sum.\n"
SUM_PASS = f"""    float total = 0.0f;
    {COLUMNS}
        total += expf(x[row * row_stride + column] - top);
    }}
"""
ONLINE = (
    ("float top = -INFINITY;", "float top = -FLT_MAX, total = 0.0f;"),
    ("top = fmaxf(top, x[row * row_stride + column]);",
     "float value = x[row * row_stride + column], higher = fmaxf(top, value);\n"
     "        total = total * __expf(top - higher) + __expf(value - higher);\n        top = higher;"),
    ("top = block_max(top, partials);", "float own = top;\n    top = block_max(top, partials);"),
    (SUM_PASS, "    total *= __expf(own - top);\n"),
)

ANSWERS = {
    "shuffle_down": [
        right("a choice of index", ("values[lane + offset] if lane + offset < lanes else values[lane]",
                                    "values[lane + offset * (lane + offset < lanes)]")),
        wrong("no limit", "error", (" if lane + offset < lanes else values[lane]", ""), says="keep their own"),
        wrong("wraps", "wrong-value", ("else values[lane]", "else values[(lane + offset) % lanes]"), says="rotation"),
        wrong("pads with 0", "wrong-value", ("else values[lane]", "else 0"), says="got 0"),
        wrong("up", "wrong-value", ("values[lane + offset] if lane + offset < lanes",
                                    "values[lane - offset] if lane >= offset"), says="shuffle up"),
    ],
    "warp_max": [
        right("a butterfly in which every lane stores", ("_down_", "_xor_"), ("if (lane == 0) ", "")),
        right("four rows a block", ("row = blockIdx.x", "row = blockIdx.x * 4 + threadIdx.x / 32"),
              ("lane = threadIdx.x;", "lane = threadIdx.x % 32;\n    if (row >= m) return;"),
              ("int n)", "int n, int m)"), ("[m, 32]", "[(m + 3) // 4, 128]"), ("out, n)", "out, n, m)")),
        right("shared memory, padded with the last column",
              (FIRST_VALUE, "__shared__ float s[32];\n    float top = x[row * row_stride + min(lane, n - 1)];"),
              (WARP_FOLD, "s[lane] = top; __syncwarp(); top = max(top, s[lane ^ offset]); __syncwarp();")),
        wrong("zero padding", "wrong-value", ("-INFINITY", "0.0f"), says="padding with 0"),
        wrong("no guard", "out-of-bounds-read", (FIRST_VALUE, "float top = x[row * row_stride + lane];"),
              at="float top"),
        wrong("idle lanes return", "undefined-value", (FIRST_VALUE, f"if (lane >= n) return;\n    {FIRST_VALUE}"),
              says="has returned", at="__shfl"),
        wrong("every lane stores", "race", ("if (lane == 0) ", ""), says="store different values", at="out[row]"),
        wrong("starts at 8", "wrong-value", ("offset = 16", "offset = 8"), says="first offset is 16"),
        wrong("no semicolon", "compile-error", ("-INFINITY;", "-INFINITY"), says="`;`"),
        wrong("one lane reads the row", "extra-work",
              (WARP_FOLD, "for (int c = 0; lane == 0 && c < n; ++c) top = fmaxf(top, x[row * row_stride + c]);"),
              says="thread 0 reads 11 of the 11 columns"),
    ],
    "block_row_sum": [
        right("a run of columns for each thread, and thread 0 adds the partials", CHUNKS,
              (SECOND_FOLD, "    if (threadIdx.x > 0) return;\n"
                            "    for (int w = 1; w < kWarps; ++w) total += partials[w];\n    out[row] = total;\n")),
        right("atomics", ("torch.empty", "torch.zeros"), ("partials[warp] = total", "atomicAdd(&out[row], total)"),
              (f"    __syncthreads();\n{SECOND_FOLD}", "")),
        right("float4, and no constant", (COLUMNS, FOUR_AT_ONCE), (", kThreads=threads", ""),
              ("constexpr int kWarps", "int kWarps"), ("partials[kWarps]", "partials[32]"), ("kThreads", "blockDim.x")),
        wrong("no barrier", "race", ("    __syncthreads();\n", ""), says="no barrier between", at="partials[lane]"),
        wrong("a barrier in warp 0", "race",
              ("    __syncthreads();\n    if (warp == 0) {", "    if (warp == 0) {\n        __syncthreads();"),
              says="Only some threads reach a barrier", at="__syncthreads"),
        wrong("kWarps is 8", "undefined-value", ("kThreads / 32", "8"), says="`partials[4]`", at="partials[lane]"),
        wrong("kWarps is 4", "out-of-bounds-write", ("kThreads / 32", "4"), says="room for 4", at="partials[warp]"),
        wrong("every lane reads a partial", "out-of-bounds-read",
              ("lane < kWarps ? partials[lane] : 0.0f", "partials[lane]"), at="partials[lane]"),
        wrong("every warp adds to the result", "race", ("torch.empty", "torch.zeros"),
              ("partials[warp] = total", "out[row] += total"), says="undo the other's update", at="out[row] +="),
        wrong("the partials are not shared", "wrong-value", ("__shared__ ", ""), says="`__shared__`?"),
        wrong("one warp reads the row", "extra-work",
              (COLUMNS, "for (int column = lane; warp == 0 && column < n; column += 32) {"), says="256 of the 8,192"),
        wrong("thread 0 adds a shared copy of the row", "extra-work", ("total += x[row * row_stride + ", "total += s["),
              (COLUMNS, f"__shared__ float s[8192];\n    {COLUMNS} s[column] = x[row * row_stride + column]; }}\n"
                        f"    __syncthreads();\n    {THREAD_0_ALONE[1]}"), says="of shared memory", at="total += s["),
        wrong("no loop", "wrong-value", (COLUMNS, "if (int column = threadIdx.x; column < n) {"),
              says="first `kThreads` columns"),
        wrong("always 256 threads", "extra-work", ("[m, threads]", "[m, 256]"), ("=threads", "=256"),
              says="Ignores `threads`", at="[m, 256]"),
        wrong("thread 0 reads the row", "extra-work", THREAD_0_ALONE, says="do not share the row", at="total +="),
    ],
    "tree_row_max": [
        right("the barrier leads the loop", NO_FIRST_BARRIER,
              ("        if (t < half) {", "        __syncthreads();\n        if (t < half) {"),
              ("        }\n        __syncthreads();", "        }")),
        right("unwritten slots are skipped", SOME_SLOTS, ("if (t < half)", "if (t < half && t + half < n)")),
        right("thread 0 reads every slot", ("half = kThreads / 2", "half = 0"),
              ("if (t == 0) out[row] = scratch[0];",
               "for (int i = 0; t == 0 && i < kThreads; ++i) out[row] = top = fmaxf(top, scratch[i]);")),
        wrong("unchanged", "race", NO_FIRST_BARRIER, SOME_SLOTS, BARRIER_IN_BRANCH, says="Only some threads"),
        wrong("the barrier is still in the branch", "race", BARRIER_IN_BRANCH, says="Only some threads"),
        wrong("still no first barrier", "race", NO_FIRST_BARRIER, says="no barrier between", at="t + half"),
        wrong("slots are still unwritten", "undefined-value", SOME_SLOTS, says="no thread of its block has written"),
        wrong("idle threads return", "race", ("    float top", "    if (t >= n) return;\n    float top"),
              says="has left the kernel"),
        wrong("zero padding", "wrong-value", ("-INFINITY", "0"), says="padding with 0"),
    ],
    "cuda_softmax": [
        right("online, with fast exponentials", *ONLINE),
        right("two arrays, and the exponentials kept in the result", (REUSE_BARRIER, ""),
              ("partials[kWarps];", "partials[kWarps], sums[kWarps];"), ("(total, partials)", "(total, sums)"),
              ("total += expf", "total += out[row * n + column] = expf"),
              ("= expf(x[row * row_stride + column] - top) / total", "*= 1.0f / total")),
        right("runs of columns, and a broadcast from lane 0", CHUNKS, ("_xor_", "_down_"),
              ("    return value;", "    return __shfl_sync(0xffffffff, value, 0);")),
        wrong("scratch is reused at once", "race", (REUSE_BARRIER, ""), says="before the memory is reused"),
        wrong("only lane 0 has the results", "wrong-value", ("_xor_", "_down_"), says="Use the butterfly"),
        wrong("the partials are padded with 0", "wrong-value", ("[lane] : -INFINITY", "[lane] : 0.0f"),
              says="all negative"),
        wrong("each warp by itself", "wrong-value", ("block_max(top, partials)", "warp_max(top)"),
              ("block_sum(total, partials)", "warp_sum(total)"), says="normalised by itself"),
        wrong("the store uses the input's stride", "out-of-bounds-write", ("out[row * n", "out[row * row_stride"),
              at="out[row"),
        wrong("Python's exp", "compile-error", ("total += expf", "total += math.exp"), at="math.exp"),
    ],
}
