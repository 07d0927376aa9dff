"""What several lessons' workloads share: sizes, kinds of peer, and the margin for a random result."""

from functools import partial

from torch.nn.attention import SDPBackend

from tritonlab.exercises.workload import Function, Workload, compiled

VECTOR_SWEEP = ((1,), (1000,), (65_537,), (1_000_003,), (2**24,), (2**28 + 1,))
_ROW_SWEEP = (
    (1, 1),
    (1, 8192),
    (16, 1024),
    (1000, 781),
    (2**20, 3),
    (2**18, 64),
    (4099, 5001),
    (32768, 8192),
)
FEW_AND_MANY_ROWS = ((16, 1024), (8192, 4096))
#: How many standard errors a random result may stray.
SIGMAS = 6.5
BACK_ENDS = {"flash": SDPBackend.FLASH_ATTENTION, "cudnn": SDPBackend.CUDNN_ATTENTION}

row_workload = partial(Workload, headline=((16384, 4096),), sweep=_ROW_SWEEP)


def autograd_peers(name: str, forward: Function, both_passes: Function) -> dict[str, Function]:
    """Two peers that time `both_passes(forward, *args)`: with `forward` as it is, and compiled."""
    return {
        name: partial(partial, both_passes, forward),
        f"compile:{name}": lambda *args: partial(both_passes, compiled(forward), *args),
    }
