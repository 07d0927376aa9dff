from kernels_ref.lane_addresses import lane_addresses
from tritonlab.exercises.model import Mistake

MISTAKES = (
    Mistake(
        "Those addresses move by one byte an element. Multiply the offset by `element_size`.",
        lambda base, size, start, n: [base + start + lane for lane in range(n)],
    ),
    Mistake(
        "`start` was added as bytes. It counts elements, as the lane number does.",
        lambda base, size, start, n: lane_addresses(base + start, size, 0, n),
    ),
    Mistake(
        "The block begins at element 0: `start` is never used.",
        lambda base, size, start, n: lane_addresses(base, size, 0, n),
    ),
    Mistake(
        "Those are distances from element 0: `base` is never added.",
        lambda base, size, start, n: lane_addresses(0, size, start, n),
    ),
    Mistake(
        "`base` was multiplied too. It is in bytes already.",
        lambda base, size, start, n: lane_addresses(base * size, size, start, n),
    ),
    Mistake(
        "That takes every element to be 4 bytes long, whatever `element_size` says.",
        lambda base, size, start, n: lane_addresses(base, 4, start, n),
    ),
)
