"""Lesson 15's widgets: tile order against a cache, weights packed into nibbles, and a convolution's patches."""

import functools
import math
from collections import OrderedDict
from typing import Any

import numpy as np

from tritonlab.checking.wording import count
from tritonlab.exercises.lesson_15_fast_matmul.conv2d import output_length
from tritonlab.exercises.lesson_15_fast_matmul.int4_matmul import ZERO_CODE
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

#: The tiles along each side of C, and the steps along K.
SIDE, STEPS = 16, 4
_WIDTH, _HEIGHT, _STEP, _GAP = 27, 18, 15, 6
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


def _wave_map(group_m: int, pids: range, strips: dict[str, set[int]], fetched: frozenset[InputTile]) -> str:
    canvas = Canvas("the tiles of one wave, and the strips of A and B that they need")
    left, top = STEPS * _STEP + 10, STEPS * _STEP + 10 + _GAP
    for strip, step in np.ndindex(SIDE, STEPS):
        boxes = {
            "A": (step * _STEP, top + strip * _HEIGHT, _STEP, _HEIGHT),
            "B": (left + strip * _WIDTH, _GAP + step * _STEP, _WIDTH, _STEP),
        }
        for matrix, box in boxes.items():
            colour, use = None, "not needed by this wave"
            if (matrix, strip, step) in fetched:
                colour, use = _FETCHED, "fetched from memory"
            elif strip in strips[matrix]:
                colour, use = _CACHED, "found in the cache"
            tip = f"strip {strip} of {matrix}, step {step + 1} of {STEPS}\n{use}"
            canvas.cell(*box, colour=colour, faint=colour is None, tip=tip)
    for pid, (row, column) in enumerate(_order(group_m)):
        canvas.cell(
            left + column * _WIDTH, top + row * _HEIGHT, _WIDTH, _HEIGHT, str(pid),
            colour=_RUNNING if pid in pids else None, faint=pid >= pids.stop,
            tip=f"program {pid} has tile ({row}, {column})",
        )  # fmt: skip
    canvas.text(1, top - 10, "A", style="bold")
    canvas.text(left - 6, _GAP + 8, "B", anchor="end", style="bold")
    return canvas.svg()


def _totals_chart(chosen: int, at_once: int, capacity: int) -> str:
    canvas, left, top, length = Canvas("tiles fetched for each height of group"), 54, 20, 170
    totals = {group_m: total_fetched(group_m, at_once, capacity) for group_m in range(1, SIDE + 1)}
    scale = length / total_fetched(1, min(_AT_ONCE), 0)  # The worst case, so that the scale never moves.
    canvas.text(0, 8, "group_m", style="soft small")
    canvas.text(left + 1, 8, "tiles fetched by all waves", style="soft small")
    for group_m, total in totals.items():
        y, style = top + (group_m - 1) * 21, "bold" if group_m == chosen else "soft"
        canvas.text(left - 12, y + 9, str(group_m), anchor="end", style=style)
        canvas.cell(left, y, total * scale, _HEIGHT, colour=_FETCHED, focus=group_m == chosen)
        canvas.text(left + total * scale + 4, y + 9, f"{total:,}", style=style)
    return canvas.svg()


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
    figures = [
        markup.figure(
            f"Each tile of C shows its program. A strip is {STEPS} tiles long.",
            _wave_map(group_m, pids, {"A": rows, "B": columns}, fetched),
        ),
        markup.figure("The whole product, in every order", _totals_chart(group_m, at_once, capacity)),
    ]
    return (
        markup.box(markup.paragraph(verdict, lead=f"Wave {wave + 1}: programs {pids[0]} to {pids[-1]}."))
        + markup.row(figures)
        + legend(colours=("found in the cache", "fetched from memory", "running now"))
    )


def order_widget() -> Explorer:
    def waves(values: dict[str, Any]) -> Slider:
        total = math.ceil(SIDE * SIDE / values["at_once"])
        return Slider("wave", range(total), text=lambda wave: f"{wave + 1} of {total}")

    return Explorer(
        draw_order,
        group_m=Slider("group_m", range(1, SIDE + 1)),
        at_once=Buttons("programs at once", _AT_ONCE, 16),
        capacity=Buttons("tiles in the cache", (24, 48, 80, 128), 48),
        wave=waves,
    )


#: The group that the notebook packs by hand, and then eight smaller weights.
_WEIGHTS = (
    0.3, -0.7, 0.12, 0.46, -0.21, 0.04, 0.58, -0.37,
    0.09, -0.14, 0.02, 0.11, -0.05, 0.07, -0.12, 0.03,
)  # fmt: skip
_OUTLIER_ROW, _OUTLIER = 2, 5.6
_MARGIN, _COLUMN, _LINE = 76, 47, 26


def quantise(weights: np.ndarray, group_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each weight's code, and each group's scale."""
    scales = np.abs(weights).reshape(-1, group_size).max(axis=1) / 7
    return np.rint(weights / scales.repeat(group_size)).astype(int) + ZERO_CODE, scales


def _signed(value: float) -> str:
    return f"{value:.2f}".replace("-", "−")


def _packing(weights: np.ndarray, codes: np.ndarray, scales: np.ndarray, row: int) -> str:
    canvas, group_size = Canvas("a column of weights, quantised and packed"), len(weights) // len(scales)
    decoded = (codes - ZERO_CODE) * scales.repeat(group_size)
    #: A line's name, its cells' texts and their colours. Cells share the line's width equally.
    lines: list[tuple[str, list[str], list[int | None]]] = [
        ("weight", list(map(_signed, weights)), [None]),
        ("scale", [f"{scale:.3f}" for scale in scales], [2]),
        ("code", list(map(str, codes)), [0, 1]),
        ("byte", [f"0x{high:X}{low:X}" for low, high in codes.reshape(-1, 2)], [None]),
        ("decoded", list(map(_signed, decoded)), [None]),
    ]
    canvas.text(_MARGIN - 8, 8, "row of W", anchor="end", style="soft small")
    for d in range(len(weights)):
        canvas.text(_MARGIN + (d + 0.5) * _COLUMN, 8, str(d), anchor="middle", style="soft small")
    for line, (name, texts, colours) in enumerate(lines):
        y, span = 18 + line * (_LINE + 4), len(weights) // len(texts)
        canvas.text(_MARGIN - 8, y + _LINE / 2, name, anchor="end")
        for i, text in enumerate(texts):
            canvas.cell(
                _MARGIN + i * span * _COLUMN, y, span * _COLUMN, _LINE, text, colour=colours[i % len(colours)],
                focus=i == row // span, state="wrong" if name == "decoded" and not decoded[i] else "",
            )  # fmt: skip
    return canvas.svg()


def _unpacking(codes: np.ndarray, scale: float, row: int) -> str:
    canvas, bit = Canvas("the steps from a byte to a weight"), 20
    byte, shift = int(codes[row & ~1] + 16 * codes[row | 1]), row % 2 * 4
    #: Each step's value, and the colours of its high and low nibbles.
    steps: list[tuple[str, int, tuple[int | None, int | None]]] = [
        (f"packed[{row // 2}]", byte, (1, 0)),
        (f">> {shift}", byte >> shift, (None, 1) if shift else (1, 0)),
        ("& 15", byte >> shift & 15, (None, row % 2)),
    ]
    for step, (name, value, colours) in enumerate(steps):
        x = step * (8 * bit + 30)
        canvas.text(x + 1, 8, name, style="mono")
        for place, digit in enumerate(f"{value:08b}"):
            canvas.cell(x + place * bit, 20, bit, _LINE, digit, colour=colours[place // 4])
        canvas.line([(x + 8 * bit + 5, 33), (x + 8 * bit + 25, 33)], arrow=True)
    weight = _signed((codes[row] - ZERO_CODE) * scale)
    canvas.text(canvas.width + 8, 33, f"({codes[row]} − 8) × {scale:.3f} = {weight}", style="mono")
    return canvas.svg()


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
    return (
        markup.box(markup.paragraph(verdict))
        + markup.figure("One column of W, laid on its side", _packing(weights, codes, scales, row))
        + markup.figure(
            f"What a kernel does for row {row}", _unpacking(codes, scales[row // group_size], row)
        )
        + legend(
            ["wrong"] if ZERO_CODE in codes else [],
            colours=("low nibble: an even row", "high nibble: an odd row", "a group's scale"),
            meanings={"wrong": "rounded to 0"},
        )
    )


def nibbles_widget() -> Explorer:
    return Explorer(
        draw_nibbles,
        group_size=Buttons("group size", (16, 8, 4)),
        outlier=Buttons("outlier", (False, True), text=lambda outlier: "one" if outlier else "none"),
        row=Slider("row", range(len(_WEIGHTS))),
    )


#: Each pixel is 1 more than its offset, so that 0 can only be padding.
IMAGE = np.arange(1, 41).reshape(2, 4, 5)
WINDOW = 3
BY_AXES, BY_OFFSET = "row and column", "offset in the plane"
_PIXEL, _PATCH_HEIGHT = 27, 20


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


def _planes(top: int, left: int, padding: int, patch: np.ndarray) -> str:
    """The window's corner is counted in the padded image. Inside it, padding shows what was loaded."""
    canvas = Canvas("the image's channels, with one window")
    padded = np.pad(IMAGE, [(0, 0), (padding, padding), (padding, padding)])
    pitch = padded.shape[1] * 24 + 30
    for channel, i, j in np.ndindex(padded.shape):
        inside = 0 <= i - top < WINDOW and 0 <= j - left < WINDOW
        pixel = padded.item(channel, i, j)
        value = patch.item((channel * WINDOW + i - top) * WINDOW + j - left) if inside else pixel
        canvas.cell(
            j * _PIXEL, 18 + channel * pitch + i * 24, _PIXEL, 24, str(value), colour=channel if inside else None,
            state=_lane_state(value, not pixel), link=str(value or ""),
            tip=f"channel {channel}, row {i - padding}, column {j - padding}",
        )  # fmt: skip
    for channel in range(len(IMAGE)):
        canvas.text(1, 8 + channel * pitch, f"channel {channel}", style="soft small")
    return canvas.svg()


def _patch_matrix(values: np.ndarray, is_padding: np.ndarray, chosen: int, out_w: int) -> str:
    canvas, left, top = Canvas("the patch matrix"), 76, 42
    terms = list(np.ndindex(len(IMAGE), WINDOW, WINDOW))
    for axis, name in enumerate(("channel", "filter row", "filter column")):
        canvas.text(left - 6, 7 + 13 * axis, name, anchor="end", style="soft small")
        for d, term in enumerate(terms):
            canvas.text(
                left + (d + 0.5) * _PIXEL, 7 + 13 * axis, str(term[axis]), anchor="middle", style="small"
            )
    for i, d in np.ndindex(values.shape):
        y, value = top + i * _PATCH_HEIGHT, values.item(i, d)
        if d == 0:
            style = "bold" if i == chosen else "soft"
            canvas.text(left - 6, y + _PATCH_HEIGHT / 2, str(divmod(i, out_w)), anchor="end", style=style)
        canvas.cell(
            left + d * _PIXEL, y, _PIXEL, _PATCH_HEIGHT, str(value), colour=terms[d][0] if i == chosen else None,
            state=_lane_state(value, is_padding.item(i, d)), link=str(value or ""),
            tip=f"patches[{i}, {d}]\n" + (f"offset {value - 1} of x" if value else "masked off"),
        )  # fmt: skip
    return canvas.svg()


def draw_patches(stride: int, padding: int, mask: str, pixel: tuple[int, int]) -> str:
    (out_h, out_w), (values, is_padding) = _result_shape(stride, padding), patch_lanes(stride, padding, mask)
    chosen, wrong = pixel[0] * out_w + pixel[1], int(np.count_nonzero(values[is_padding]))
    verdict = (
        f"The result has {out_h} × {out_w} pixels, so the patch matrix has {len(values)} × {values.shape[1]} = "
        f"{values.size} elements. The image has {IMAGE.size}."
    )
    if wrong:
        verdict += f" In {count(wrong, 'lane')}, padding is read from a neighbouring row."
    figures = [
        markup.figure("The image", _planes(pixel[0] * stride, pixel[1] * stride, padding, values[chosen])),
        markup.figure(
            "The patch matrix: a row for each pixel of the result",
            _patch_matrix(values, is_padding, chosen, out_w),
        ),
    ]
    shown: dict[State, bool] = {"masked": bool(padding), "wrong": bool(wrong)}
    key = legend(
        filter(shown.__getitem__, shown),
        colours=("the window in channel 0", "in channel 1"),
        meanings={"masked": "padding", "wrong": "should be 0"},
    )
    return markup.box(markup.paragraph(verdict), "bad" if wrong else "") + markup.row(figures) + key


def patches_widget() -> Explorer:
    def pixels(values: dict[str, Any]) -> Slider:
        return Slider("result pixel", list(np.ndindex(_result_shape(values["stride"], values["padding"]))))

    return Explorer(
        draw_patches,
        stride=Buttons("stride", (1, 2)),
        padding=Buttons("padding", (0, 1)),
        mask=Buttons("mask tests", (BY_AXES, BY_OFFSET)),
        pixel=pixels,
    )
