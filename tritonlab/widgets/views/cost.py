"""The picture of a run's cost. It needs no script, and shows no time."""

from collections import defaultdict
from itertools import groupby

from tritonlab.runtime.cost import SECTOR_BYTES, Cost, LaunchCost, Scatter, Traffic
from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
from tritonlab.widgets.kit.chart import Axis, Bars

_NEEDED, _EXTRA = 0, 1
#: The room for a bar, and for the figures after it.
_BAR, _FIGURES = 170, 165
_SECTOR_WIDTH, _SECTOR_GAP, _SECTORS_SHOWN = 80, 18, 8
_MOST_ROWS = 16
#: A block that starts inside a sector spills into one more, which is not worth a picture.
_WORTH_SHOWING = 1.25


def _unit(cost: Cost) -> str:
    return "block" if all(launch.language == "cuda" for launch in cost.launches) else "program"


def _against(amount: int, least: int) -> str:
    """Two decimals, unless those would pass a small excess off as none."""
    if amount == least:
        return "1×"
    ratio = f"{amount / least:,.2f}"
    return f"{ratio}×" if ratio != "1.00" else "just over 1×" if amount > least else "just under 1×"


def _bytes_summary(cost: Cost) -> str:
    total = cost.total
    moved = f"Moves {count(total.bytes, 'byte')}"
    if cost.host_operations:
        return f"{moved} in kernels, and more in PyTorch."
    if total.bytes == total.minimum_bytes:
        return f"{moved}, which is the minimum."
    if not total.minimum_bytes:
        return f"{moved}, none of them an input's or the result's."
    return f"{moved}, {_against(total.bytes, total.minimum_bytes)} the minimum of {total.minimum_bytes:,}."


def _other_summary(cost: Cost) -> str:
    total = cost.total
    fewest = "the fewest for accesses of these sizes"
    if total.sectors != total.fewest_sectors:
        fewest = f"where accesses of these sizes need {total.fewest_sectors:,}"
    launches, unit = count(len(cost.launches), "launch", "launches"), _unit(cost)
    return f"Touches {count(total.sectors, 'sector')}, {fewest}. {launches}, {count(cost.programs, unit)}."


def cost_text(cost: Cost) -> str:
    return f"{_bytes_summary(cost)} {_other_summary(cost)}"


def _bar(bars: Bars, row: int, amount: int, least: int, *, rated: bool = True) -> None:
    for start, end, colour in ((0, min(amount, least), _NEEDED), (least, amount, _EXTRA)):
        if end > start:
            bars.bar(row, start, end, colour=colour)
    note = ""
    if rated and amount != least:
        note = f" ({_against(amount, least)})" if least else " (all extra)"
    bars.after(row, amount, f"{amount:,}{note}" if amount else "none by a kernel", "" if amount else "soft")


def _traffic_html(cost: Cost) -> str:
    rows = [
        (tensor.name, f"{tensor.role}, {verb}", traffic)
        for tensor in cost.tensors
        for verb, traffic in (("read", tensor.read), ("written", tensor.written))
        if traffic != Traffic()
    ]
    if len(rows) > _MOST_ROWS:
        rest = rows[_MOST_ROWS - 1 :]
        rows[_MOST_ROWS - 1 :] = [("", f"{len(rest):,} more", sum((row[2] for row in rest), Traffic()))]
    rows.append(("", "in all", cost.total))
    label, last = 10 + 7.4 * max(len(name) for name, _, _ in rows), len(rows) - 1
    left, right = label + 104, label + 104 + _BAR + _FIGURES
    in_bytes, in_sectors = Axis("", 0, cost.total.bytes), Axis("", 0, cost.total.sectors)
    bars = Bars(
        "bytes and sectors for each tensor", in_bytes, len(rows), left=left, length=_BAR, pitch=24, top=20
    )
    bars.text(left, 8, "bytes", style="bold")
    bars.text(right, 8, f"sectors of {SECTOR_BYTES} bytes", style="bold")
    bars.line([(0, bars.y(last) - 12), (right + _BAR + 100, bars.y(last) - 12)], style="faint")
    for row, (name, what, traffic) in enumerate(rows):
        bars.text(0, bars.y(row), name, style="mono")
        bars.text(label, bars.y(row), what, style="bold" if row == last else "soft")
        bars.left, bars.across = left, in_bytes
        # With PyTorch's share missing from both the total and its minimum, their ratio would mean nothing.
        _bar(bars, row, traffic.bytes, traffic.minimum_bytes, rated=row < last or not cost.host_operations)
        bars.left, bars.across = right, in_sectors
        _bar(bars, row, traffic.sectors, traffic.fewest_sectors)
    return bars.svg() + legend(colours=["needed", "beyond the minimum bytes, or the fewest sectors"])


def _scatter_html(scatter: Scatter, unit: str) -> str:
    sectors: dict[int, list[int]] = defaultdict(list)
    for position in scatter.positions:
        sectors[position // SECTOR_BYTES].append(position % SECTOR_BYTES // scatter.itemsize)
    slots = SECTOR_BYTES // scatter.itemsize
    width = max(_SECTOR_WIDTH / slots, 4)
    canvas = Canvas("the sectors of one access")
    x, previous = 0.0, None
    for sector, used in list(sectors.items())[:_SECTORS_SHOWN]:
        if previous is not None and sector > previous + 1:
            canvas.text(x - _SECTOR_GAP / 2, 26, "…", anchor="middle", style="soft")
        canvas.label(x + 1, 7, f"byte {sector * SECTOR_BYTES:,}", "start")
        for slot in range(slots):
            canvas.cell(x + slot * width, 16, width, 20, colour=_NEEDED if slot in used else None)
        x, previous = x + slots * width + _SECTOR_GAP, sector
    traffic = scatter.traffic
    part = f"The first {_SECTORS_SHOWN} are" if len(sectors) > _SECTORS_SHOWN else "They are"
    caption = (
        f"The most scattered access is the {scatter.op} of `{scatter.tensor}` on line {scatter.site.line}: "
        f"in {unit} {scatter.program}, its {traffic.bytes:,} bytes lie in {traffic.sectors:,} sectors. "
        f"{part} drawn, with the elements that it asks for in colour."
    )
    return canvas.figure(caption)


def _known(figure: int | None, unit: str = "") -> str:
    return "unknown" if figure is None else f"{figure:,}{unit}"


def _launch_row(launch: LaunchCost, times: int) -> list[str]:
    grid = f" on the grid {launch.grid}" if len(launch.grid) > 1 else ""
    return [
        markup.inline(f"`{launch.kernel}`" + (f", {times:,} times" if times > 1 else "")),
        f"{launch.programs:,}{grid}",
        _known(launch.threads or None),
        _known(launch.registers),
        _known(launch.shared_bytes, " bytes"),
    ]


def _launches_html(cost: Cost, target: int) -> str:
    rows = [_launch_row(launch, len(list(same))) for launch, same in groupby(cost.launches)]
    unit = _unit(cost)
    headings = [
        f"Launch, for sm_{target}", f"{unit.title()}s", f"Threads a {unit}", "Registers a thread",
        f"Shared memory a {unit}",
    ]  # fmt: skip
    more = markup.paragraph("Later launches are not listed.", soft=True) if rows[_MOST_ROWS:] else ""
    return markup.table(headings, rows[:_MOST_ROWS]) + more


def _uncounted_html(cost: Cost) -> str:
    notes = []
    if cost.host_operations:
        named = dict.fromkeys(
            f"`{op.name}`" + (f" on line {op.site.line}" if op.site else "") for op in cost.host_operations
        )
        notes.append(
            f"PyTorch moves data too, for {', '.join(named)}. Those bytes and launches come on top, and an "
            "input that only PyTorch reads is missing from the minimum."
        )
    if filled := [f"`{tensor.name}`" for tensor in cost.tensors if tensor.prefilled]:
        notes.append(f"The wrapper fills {', '.join(filled)}, and those writes come on top.")
    return markup.note("Not counted:", " ".join(notes), "warn") if notes else ""


def cost_html(cost: Cost, target: int, *, note: str = "") -> str:
    """`target` is the compute capability that the run was compiled for. `note` says what was run."""
    parts = [markup.paragraph(_other_summary(cost), lead=_bytes_summary(cost))]
    if note:
        parts.append(markup.paragraph(note, soft=True))
    if cost.total.bytes:
        parts.append(_traffic_html(cost))
    parts.append(_uncounted_html(cost))
    scatter = cost.most_scattered
    if scatter and cost.total.sectors >= _WORTH_SHOWING * cost.total.fewest_sectors:
        parts.append(_scatter_html(scatter, _unit(cost)))
    parts.append(_launches_html(cost, target))
    model = (
        "These are counts, not a timing. The minimum reads each input element once and writes each element of "
        f"the result once. Memory is fetched in aligned sectors of {SECTOR_BYTES} bytes, counted here for each "
        f"load or store of each {_unit(cost)} on its own: a GPU's caches may absorb the repeats."
    )
    return f'<div class="tl-cost">{"".join(parts)}{markup.paragraph(model, soft=True)}</div>'
