"""Counts, lists, sizes, times and rates as a reader sees them."""

from collections.abc import Iterable

import humanize


def count(number: int, noun: str, plural: str = "") -> str:
    """`plural` is for a noun that takes more than an s."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[str]) -> str:
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def plain(value: float) -> str:
    """Three figures or more, with no exponent."""
    return f"{value:,.0f}" if value >= 99.5 else f"{float(f'{value:.3g}'):.12f}".rstrip("0").rstrip(".")


def percent(share: float) -> str:
    return f"{share:.{0 if share >= 0.1 else 1}%}"


def size_text(n_bytes: float) -> str:
    return count(round(n_bytes), "byte") if n_bytes < 1000 else humanize.metric(n_bytes, "B")


def time_text(ms: float) -> str:
    if ms < 0.9995:
        return f"{plain(1e3 * ms)} µs"
    return f"{plain(ms)} ms" if ms < 999.5 else f"{plain(ms / 1e3)} s"
