"""Lesson 15's widgets: tile order against a cache, weights packed into nibbles, and a convolution's patches."""

import functools
from collections import OrderedDict

import numpy as np

from tritonlab.exercises.lesson_15_fast_matmul.conv2d import output_length
from tritonlab.exercises.lesson_15_fast_matmul.int4_matmul import ZERO_CODE
from tritonlab.units import count
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.chart import Axis, Bars
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, counter, switch
from tritonlab.widgets.kit.grid import Grid

#: The tiles along each side of C, and the steps along K.
SIDE, STEPS = 16, 4
_CACHED, _FETCHED, _RUNNING = 0, 1, 2
_AT_ONCE = (4, 16, 64)

#: A tile of an input: its matrix, its strip, and its step along K.
InputTile = tuple[str, int, int]


def _order(group_m: int) -> list[tuple[int, int]]:
    return [divmod(place, SIDE) for place in recorded.load("tile_orders")[str(group_m)]]


@functools.cache
def fetches(group_m: int, at_once: int, capacity: int) -> tuple[frozenset[InputTile], ...]:
    """What each wave fetches from memory, through a cache that drops the tile unused for longest.

    A wave's programs take each step together, so they share a fetch however small the cache is.
    """
    order = _order(group_m)
    cache: OrderedDict[InputTile, None] = OrderedDict()
    waves = []
    for first in range(0, len(order), at_once):
        fetched: set[InputTile] = set()
        for step in range(STEPS):
            wanted = [
                (matrix, strip, step)
                for tile in order[first : first + at_once]
                for matrix, strip in zip("AB", tile, strict=True)
            ]
            fetched.update(tile for tile in wanted if tile not in cache)
            for tile in wanted:
                cache[tile] = None
                cache.move_to_end(tile)
            while len(cache) > capacity:
                cache.popitem(last=False)
        waves.append(frozenset(fetched))
    return tuple(waves)


def total_fetched(group_m: int, at_once: int, capacity: int) -> int:
    return sum(map(len, fetches(group_m, at_once, capacity)))


def _wave_map(group_m: int, pids: range, strips: dict[str, set[int]], fetched: frozenset[InputTile]) -> Grid:
    grid = Grid("the tiles of one wave, and the strips of A and B that they need", (27, 18), (70, 76))
    for pid, (row, column) in enumerate(_order(group_m)):
        colour, tip = _RUNNING if pid in pids else None, f"program {pid} has tile ({row}, {column})"
        grid.put(row, column, str(pid), colour=colour, faint=pid >= pids.stop, tip=tip)
    for matrix, size, corner in [("A", (15, 18), (0, 76)), ("B", (27, 15), (70, 6))]:
        grid.size, grid.corner = size, corner
        for strip, step in np.ndindex(SIDE, STEPS):
            colour, use = None, "not needed by this wave"
            if (matrix, strip, step) in fetched:
                colour, use = _FETCHED, "fetched from memory"
            elif strip in strips[matrix]:
                colour, use = _CACHED, "found in the cache"
            tip = f"strip {strip} of {matrix}, step {step + 1} of {STEPS}\n{use}"
            row, column = (strip, step) if matrix == "A" else (step, strip)
            grid.put(row, column, colour=colour, faint=colour is None, tip=tip)
    grid.text(1, 66, "A", style="bold")
    grid.name_row(0, "B", "bold")
    return grid


def _totals_chart(chosen: int, at_once: int, capacity: int) -> Bars:
    scale = Axis("", 0, total_fetched(1, min(_AT_ONCE), 0))  # The worst case, so that the scale never moves.
    bars = Bars("tiles fetched for each height of group", scale, SIDE, left=54, length=170, pitch=21, top=18)
    bars.label(0, 8, "group_m", "start")
    bars.label(bars.left + 1, 8, "tiles fetched by all waves", "start")
    for row, group_m in enumerate(range(1, SIDE + 1)):
        total, style = total_fetched(group_m, at_once, capacity), "bold" if group_m == chosen else "soft"
        bars.name_row(row, str(group_m), style)
        bars.bar(row, 0, total, colour=_FETCHED, focus=group_m == chosen)
        bars.after(row, total, f"{total:,}", style)
    return bars


def draw_order(group_m: int, at_once: int, capacity: int, wave: int) -> str:
    pids = range(wave * at_once, min((wave + 1) * at_once, SIDE * SIDE))
    rows, columns = map(set, zip(*_order(group_m)[pids.start : pids.stop], strict=True))
    fetched = fetches(group_m, at_once, capacity)[wave]
    verdict = (
        f"It needs {count(len(rows), 'strip')} of A and {len(columns)} of B, which is "
        f"{(len(rows) + len(columns)) * STEPS} tiles, and fetches {len(fetched)} of them from memory. All the "
        f"waves together fetch {total_fetched(group_m, at_once, capacity):,}. The least possible is "
        f"{2 * STEPS * SIDE}, each tile of A and B once."
    )
    tiles = _wave_map(group_m, pids, {"A": rows, "B": columns}, fetched)
    figures = [
        tiles.figure(f"Each tile of C shows its program. A strip is {STEPS} tiles long."),
        _totals_chart(group_m, at_once, capacity).figure("The whole product, in every order"),
    ]
    return (
        markup.note(f"Wave {wave + 1}: programs {pids[0]} to {pids[-1]}.", verdict)
        + markup.row(figures)
        + legend(colours=("found in the cache", "fetched from memory", "running now"))
    )


def order_widget() -> Explorer:
    return Explorer(
        draw_order,
        group_m=Slider("group_m", range(1, SIDE + 1)),
        at_once=Buttons("programs at once", _AT_ONCE, 16),
        capacity=Buttons("tiles in the cache", (24, 48, 80, 128), 48),
        wave=lambda v: counter("wave", SIDE * SIDE // v["at_once"]),
    )


#: The group that the notebook packs by hand, and then eight smaller weights.
_WEIGHTS = (
    0.3, -0.7, 0.12, 0.46, -0.21, 0.04, 0.58, -0.37,
    0.09, -0.14, 0.02, 0.11, -0.05, 0.07, -0.12, 0.03,
)  # fmt: skip
_OUTLIER_ROW, _OUTLIER = 2, 5.6


def quantise(weights: np.ndarray, group_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each weight's code, and each group's scale."""
    scales = np.abs(weights).reshape(-1, group_size).max(axis=1) / 7
    return np.rint(weights / scales.repeat(group_size)).astype(int) + ZERO_CODE, scales


def _packing(weights: np.ndarray, codes: np.ndarray, scales: np.ndarray, row: int) -> Grid:
    grid = Grid("a column of weights, quantised and packed", (47, 26), (76, 18), gap=(0, 4))
    decoded = (codes - ZERO_CODE) * scales.repeat(len(weights) // len(scales))
    #: A line's name, its cells' texts and their colours. Cells share the line's width equally.
    lines: list[tuple[str, list[str], list[int | None]]] = [
        ("weight", list(map(markup.fixed, weights)), [None]),
        ("scale", [f"{scale:.3f}" for scale in scales], [2]),
        ("code", list(map(str, codes)), [0, 1]),
        ("byte", [f"0x{high:X}{low:X}" for low, high in codes.reshape(-1, 2)], [None]),
        ("decoded", list(map(markup.fixed, decoded)), [None]),
    ]
    grid.name_columns(range(len(weights)), "row of W")
    for line, (name, texts, colours) in enumerate(lines):
        grid.name_row(line, name)
        span = len(weights) // len(texts)
        for i, text in enumerate(texts):
            state: State = "wrong" if name == "decoded" and not decoded[i] else ""
            colour = colours[i % len(colours)]
            grid.put(line, i * span, text, span=span, colour=colour, focus=i == row // span, state=state)
    return grid


def _unpacking(codes: np.ndarray, scale: float, row: int) -> Grid:
    grid = Grid("the steps from a byte to a weight", (20, 26), (0, 20), blocks=(8, 30))
    byte, shift = int(codes[row & ~1] + 16 * codes[row | 1]), row % 2 * 4
    #: Each step's value, and the colours of its high and low nibbles.
    steps: list[tuple[str, int, tuple[int | None, int | None]]] = [
        (f"packed[{row // 2}]", byte, (1, 0)),
        (f">> {shift}", byte >> shift, (None, 1) if shift else (1, 0)),
        ("& 15", byte >> shift & 15, (None, row % 2)),
    ]
    for step, (name, value, colours) in enumerate(steps):
        grid.text(grid.x(8 * step) - 9, 8, name, style="mono")
        for place, digit in enumerate(f"{value:08b}"):
            grid.put(0, 8 * step + place, digit, colour=colours[place // 4])
        grid.line([(grid.width + 5, 33), (grid.width + 25, 33)], arrow=True)
    weight = markup.fixed((codes[row] - ZERO_CODE) * scale)
    grid.text(grid.width + 8, 33, f"({codes[row]} − 8) × {scale:.3f} = {weight}", style="mono")
    return grid


def draw_nibbles(group_size: int, outlier: bool, row: int) -> str:
    weights = np.array(_WEIGHTS)
    if outlier:
        weights[_OUTLIER_ROW] = _OUTLIER
    codes, scales = quantise(weights, group_size)
    error = np.abs((codes - ZERO_CODE) * scales.repeat(group_size) - weights).mean()
    verdict = (
        f"The mean error is {error:.3f}, and {count(int((codes == ZERO_CODE).sum()), 'weight')} came back as 0. "
        f"With a 16-bit scale for each group, a weight takes {4 + 16 / group_size:g} bits."
    )
    packing = _packing(weights, codes, scales, row)
    colours = ("low nibble: an even row", "high nibble: an odd row", "a group's scale")
    return (
        markup.note("", verdict)
        + packing.figure("One column of W, laid on its side")
        + _unpacking(codes, scales[row // group_size], row).figure(f"What a kernel does for row {row}")
        + legend(packing.states, colours=colours, meanings={"wrong": "rounded to 0"})
    )


def nibbles_widget() -> Explorer:
    return Explorer(
        draw_nibbles,
        group_size=Buttons("group size", (16, 8, 4)),
        outlier=switch("outlier", "none", "one"),
        row=Slider("row", range(len(_WEIGHTS))),
    )


#: Each pixel is 1 more than its offset, so that 0 can only be padding.
IMAGE = np.arange(1, 41).reshape(2, 4, 5)
WINDOW = 3
BY_AXES, BY_OFFSET = "row and column", "offset in the plane"


def _result_shape(stride: int, padding: int) -> tuple[int, ...]:
    return tuple(output_length(length, WINDOW, stride, padding) for length in IMAGE.shape[1:])


def patch_lanes(stride: int, padding: int, mask: str) -> tuple[np.ndarray, np.ndarray]:
    """The patch matrix as a kernel with this mask loads it, and which of its lanes are padding."""
    channels, height, width = IMAGE.shape
    out_row, out_column = np.indices(_result_shape(stride, padding)).reshape(2, -1, 1)
    channel, filter_row, filter_column = np.indices((channels, WINDOW, WINDOW)).reshape(3, 1, -1)
    row, column = out_row * stride + filter_row - padding, out_column * stride + filter_column - padding
    real, offset = (row >= 0) & (row < height) & (column >= 0) & (column < width), row * width + column
    loaded = real if mask == BY_AXES else (offset >= 0) & (offset < height * width)
    return np.where(loaded, IMAGE.take(channel * height * width + offset, mode="clip"), 0), ~real


def _lane_state(value: int, is_padding: bool) -> State:
    return "" if not is_padding else "wrong" if value else "masked"


def _planes(top: int, left: int, padding: int, patch: np.ndarray) -> Grid:
    """The window's corner is counted in the padded image. Inside it, padding shows what was loaded."""
    grid = Grid("the image's channels, with one window", (27, 24))
    for channel, plane in enumerate(IMAGE):
        grid.corner = (0, grid.height + (30 if channel else 18))
        grid.label(1, grid.corner[1] - 10, f"channel {channel}", "start")
        for (i, j), pixel in np.ndenumerate(np.pad(plane, padding)):
            inside = 0 <= i - top < WINDOW and 0 <= j - left < WINDOW
            value = patch.item((channel * WINDOW + i - top) * WINDOW + j - left) if inside else int(pixel)
            grid.put(
                i, j, str(value), colour=channel if inside else None, state=_lane_state(value, not pixel),
                link=str(value or ""), tip=f"channel {channel}, row {i - padding}, column {j - padding}",
            )  # fmt: skip
    return grid


def _patch_matrix(values: np.ndarray, is_padding: np.ndarray, chosen: int, out_w: int) -> Grid:
    grid = Grid("the patch matrix", (27, 20))
    terms = np.indices((len(IMAGE), WINDOW, WINDOW)).reshape(3, -1).tolist()
    for axis, name in enumerate(("channel", "filter row", "filter column")):
        grid.corner = (76, 16 + 13 * axis)
        grid.name_columns(terms[axis], name)
    grid.name_rows((divmod(i, out_w) for i in range(len(values))), "soft", current=chosen)
    for (i, d), value in np.ndenumerate(values):
        colour, state = terms[0][d] if i == chosen else None, _lane_state(value, is_padding.item(i, d))
        tip = f"patches[{i}, {d}]\n" + (f"offset {value - 1} of x" if value else "masked off")
        grid.put(i, d, str(value), colour=colour, state=state, link=str(value or ""), tip=tip)
    return grid


def draw_patches(stride: int, padding: int, mask: str, pixel: tuple[int, int]) -> str:
    (out_h, out_w), (values, is_padding) = _result_shape(stride, padding), patch_lanes(stride, padding, mask)
    chosen, wrong = pixel[0] * out_w + pixel[1], int(np.count_nonzero(values[is_padding]))
    verdict = (
        f"The result has {out_h} × {out_w} pixels, so the patch matrix has {len(values)} × {values.shape[1]} = "
        f"{values.size} elements. The image has {IMAGE.size}."
    )
    if wrong:
        verdict += f" In {count(wrong, 'lane')}, padding is read from a neighbouring row."
    image = _planes(pixel[0] * stride, pixel[1] * stride, padding, values[chosen])
    matrix = _patch_matrix(values, is_padding, chosen, out_w)
    figures = [
        image.figure("The image"),
        matrix.figure("The patch matrix: a row for each pixel of the result"),
    ]
    meanings: dict[State, str] = {"masked": "padding", "wrong": "should be 0"}
    key = legend(matrix.states, colours=("the window in channel 0", "in channel 1"), meanings=meanings)
    return markup.note("", verdict, "bad" if wrong else "") + markup.row(figures) + key


def patches_widget() -> Explorer:
    return Explorer(
        draw_patches,
        stride=Buttons("stride", (1, 2)),
        padding=Buttons("padding", (0, 1)),
        mask=Buttons("mask tests", (BY_AXES, BY_OFFSET)),
        pixel=lambda v: Slider("result pixel", list(np.ndindex(_result_shape(v["stride"], v["padding"])))),
    )
