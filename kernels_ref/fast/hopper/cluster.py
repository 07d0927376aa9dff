"""Lets every warp of a cluster tell all the others two numbers.

A cluster is a few programs that start together on neighbouring multiprocessors, and can write to each other's
shared memory. Gluon launches one for `num_ctas`, but before Triton 3.9 it moves no values within it, so this is PTX.
A tensor here has the axes (program, warp, lane).
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

# The barrier counts bytes as they land, so neither side needs a fence.
_OPEN = gl.constexpr("""
    .shared .align 8 .b64 inbox[64], landed;
    {
    .reg .pred is_first;
    mov.u32 $0, %tid.x;
    setp.eq.u32 is_first, $0, 0;
    @is_first mbarrier.init.shared.b64 [landed], 1;
    @is_first mbarrier.arrive.expect_tx.shared.b64 _, [landed], $1;
    fence.mbarrier_init.release.cluster;
    barrier.cluster.arrive.relaxed.aligned;
    }""")
# Lane i writes to program i, once every program has opened its inbox.
_SEND = gl.constexpr("""
    {
    .reg .pred sends, has_all;
    .reg .u32 lane, slot, barrier;
    barrier.cluster.wait.aligned;
    mov.u32 lane, %laneid;
    setp.lt.u32 sends, lane, $4;
    mov.u32 slot, inbox;
    mad.lo.u32 slot, $3, 8, slot;
    mov.u32 barrier, landed;
    @sends mapa.shared::cluster.u32 slot, slot, lane;
    @sends mapa.shared::cluster.u32 barrier, barrier, lane;
    @sends st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [slot], {$1, $2}, [barrier];
    waiting:
    mbarrier.try_wait.parity.shared.b64 has_all, [landed], 0;
    @!has_all bra waiting;
    mov.u32 $0, inbox;
    }""")
_READ = gl.constexpr("ld.shared.v2.f32 {$0, $1}, [$2];")


@gluon.constexpr_function
def cluster_layout(programs: int, warps: int, run: int) -> gl.BlockedLayout:
    by_program = [[1 << bit, 0, 0] for bit in range(programs.bit_length() - 1)]
    return gl.BlockedLayout([1, 1, run], [1, 1, 32], [1, warps, 1], [2, 1, 0], by_program)


@gluon.jit
def warps_and_lanes(LANES: gl.constexpr, RUN: gl.constexpr = 1):
    """Each warp's number in the cluster, and so many lanes for it. A thread holds `RUN` neighbours."""
    layout: gl.constexpr = cluster_layout(gl.num_ctas(), gl.num_warps(), RUN)
    by_warp: gl.constexpr = gl.SliceLayout(2, layout)
    programs = gl.arange(0, gl.num_ctas(), gl.SliceLayout(1, by_warp))[:, None]
    warps = programs * gl.num_warps() + gl.arange(0, gl.num_warps(), gl.SliceLayout(0, by_warp))[None, :]
    lanes = gl.arange(0, LANES, gl.SliceLayout(0, gl.SliceLayout(1, layout)))
    return warps[:, :, None], lanes[None, :][:, None, :]


@gluon.jit
def open_inbox():
    """Call it once and early, so that nobody has to wait for it."""
    gl.static_assert(gl.num_ctas() * gl.num_warps() <= 64)
    size = gl.to_tensor(8 * gl.num_ctas() * gl.num_warps())
    gl.inline_asm_elementwise(_OPEN, "=r,r", [size], gl.int32, is_pure=False, pack=1)


@gluon.jit
def exchange(first, second):
    """Takes one lane from each warp. Gives each warp a lane for every warp. Call it once."""
    warps, senders = warps_and_lanes(gl.num_ctas() * gl.num_warps())
    first, second = gl.convert_layout(first, warps.type.layout), gl.convert_layout(second, warps.type.layout)
    message = [first, second, warps, gl.full_like(warps, gl.num_ctas())]
    inbox = gl.inline_asm_elementwise(_SEND, "=r,f,f,r,r", message, gl.int32, is_pure=False, pack=1)
    slots = [inbox + 8 * senders]
    return gl.inline_asm_elementwise(_READ, "=f,=f,r", slots, (gl.float32, gl.float32), is_pure=False, pack=1)
