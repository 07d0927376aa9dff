"""Reads the times that people and LMSs write. Inside, a time is naive UTC, as in nbgrader's gradebook."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

from tritonlab.course.digests import TIMESTAMP_FILE
from tritonlab.files import decode, write_whole
from tritonlab.layout import CourseError

_EXAMPLE = "'2026-01-31 23:59 America/New_York'"
#: Zones whose abbreviations have one usual meaning. CST, IST and BST have several.
_FAMILIAR_ZONES = (
    "America/Los_Angeles", "America/Denver", "America/New_York", "America/Anchorage", "Pacific/Honolulu",
    "Europe/Lisbon", "Europe/Paris", "Europe/Athens", "Asia/Tokyo", "Asia/Seoul", "Australia/Sydney",
    "Pacific/Auckland",
)  # fmt: skip
_DASHED = re.compile(r"^(\d{4}-\d\d-\d\d)[-_T ](\d\d)-(\d\d)-(\d\d)(?!\d)")
_CLOCK = re.compile(r"(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m\b)?|\d{1,2} ?[ap]m\b)", re.IGNORECASE)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d{1,2}):?(\d\d)?", re.IGNORECASE)


class UnclearTimeError(CourseError):
    pass


class RepeatedTimeError(UnclearTimeError):
    """Clocks show it twice. `readings` has both, in order."""

    def __init__(self, message: str, readings: list[datetime]) -> None:
        super().__init__(message)
        self.readings = readings


def find_zone(name: str) -> ZoneInfo | None:
    """A zone such as America/New_York, in any case. Abbreviations are not zones."""
    if "/" not in name and name.upper() != "UTC":
        return None
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return next((ZoneInfo(key) for key in available_timezones() if key.lower() == name.lower()), None)


def _wall_time(date: str, clock: str) -> datetime:
    if not re.match(r"\d{4}(\D|\d{4}$)", date) and not re.search(r"[A-Za-z]{3}", date):
        raise ValueError("write the date as year-month-day, since day and month can be read either way")
    try:
        # What the text leaves out comes from the default, and so differs between the two.
        first, second = (
            parser.parse(f"{date} {clock}", default=default, ignoretz=True)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except (ValueError, OverflowError):
        raise ValueError(f"there is no such date and time. Write it like {_EXAMPLE}") from None
    if first != second or str(first.year) not in date:
        raise ValueError(f"it needs a full year, a month and a day, like {_EXAMPLE}")
    named = re.search(r"\b(mon|tue|wed|thu|fri|sat|sun)", date.lower())
    if named and parser.parserinfo().weekday(named[1]) != first.weekday():
        raise ValueError(f"that date is a {first:%A}")
    return first


def _readings(wall: datetime, zone: tzinfo) -> list[datetime]:
    """The instants at which a zone's clocks show this time: none in a gap, two in a repeated hour."""
    folds = [wall.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]
    real = [time for time in folds if time.astimezone(UTC).astimezone(zone).replace(tzinfo=None) == wall]
    return list({time.utcoffset(): time for time in real}.values())


def _in_zone(wall: datetime, zone: tzinfo) -> datetime:
    readings = _readings(wall, zone)
    if not readings:
        raise ValueError(f"clocks in {zone} skip that time when daylight saving starts. Choose another")
    if len(readings) > 1:
        raise RepeatedTimeError(
            f"Clocks in {zone} show {wall:%Y-%m-%d %H:%M} twice, when daylight saving ends. "
            f"Give the offset instead: {readings[0]:%z} for the first, {readings[1]:%z} for the second.",
            [reading.astimezone(UTC).replace(tzinfo=None) for reading in readings],
        )
    return readings[0]


def _place(wall: datetime, name: str, local_zones: Sequence[tzinfo]) -> datetime:
    if name.upper() in ("Z", "UTC", "GMT"):
        return wall.replace(tzinfo=UTC)
    if offset := _OFFSET.fullmatch(name):
        hours, minutes = int(offset[2]), int(offset[3] or 0)
        if hours > 14 or minutes > 59:
            raise ValueError(f"no place has the offset {name}")
        sign = -1 if offset[1] == "-" else 1
        return wall.replace(tzinfo=timezone(sign * timedelta(hours=hours, minutes=minutes)))
    if zone := find_zone(name):
        return _in_zone(wall, zone)
    for candidate in [*local_zones, *map(ZoneInfo, _FAMILIAR_ZONES)]:
        for reading in _readings(wall, candidate):
            if reading.tzname() == name.upper():
                return reading
    raise ValueError(
        f"{name} does not name one time zone in use on that date. "
        "Give a zone such as America/Chicago, or an offset such as -0600"
    )


def read_time(text: str, default_zone: tzinfo | None, local_zones: Sequence[tzinfo] = ()) -> datetime:
    """`default_zone` is for text that names none. `local_zones` decide what an abbreviation means."""
    tidy = _DASHED.sub(r"\1 \2:\3:\4", " ".join(text.replace("\ufeff", "").replace("−", "-").split()))
    try:
        if not (clock := _CLOCK.search(tidy)):
            raise ValueError(f"it needs a date and a time of day, like {_EXAMPLE}")
        date = re.sub(r"(?<=\d)T$", "", tidy[: clock.start()])
        name = tidy[clock.end() :].strip()
        if late_year := re.fullmatch(r"(?:(.*) )?(\d{4})", name):  # as `date` prints it
            date, name = f"{date} {late_year[2]}", late_year[1] or ""
        wall = _wall_time(date.strip(), clock[1])
        if name:
            placed = _place(wall, name, local_zones)
        elif default_zone:
            placed = _in_zone(wall, default_zone)
        else:
            raise ValueError(
                f"it has no time zone. Add one, like {_EXAMPLE}, or set c.Tritonlab.timezone in nbgrader_config.py"
            )
        return placed.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError) as error:
        raise UnclearTimeError(f"Cannot use the time {text.strip()[:80]!r}: {error}.") from None


def read_timestamp(folder: Path, local_zones: Sequence[tzinfo] = ()) -> datetime | None:
    """When a submission came in, if that is known. Without a zone it is UTC, as nbgrader writes it."""
    path = folder / TIMESTAMP_FILE
    try:
        text = decode(path.read_bytes()).strip() if path.is_file() else ""
        return read_time(text, UTC, local_zones) if text else None
    except UnclearTimeError as error:
        raise UnclearTimeError(f"{path}: {error}") from None


def write_timestamp(folder: Path, time: datetime) -> None:
    write_whole(folder / TIMESTAMP_FILE, f"{time:%Y-%m-%d %H:%M:%S.%f} UTC")


def show_time(time: datetime, zone: tzinfo | None = None) -> str:
    layout = "%Y-%m-%d %H:%M:%S %Z" if time.second else "%Y-%m-%d %H:%M %Z"
    utc = time.replace(tzinfo=UTC)
    local = utc.astimezone(zone or UTC)
    return f"{local:{layout}} ({utc:{layout}})" if local.utcoffset() else f"{utc:{layout}}"


def show_duration(duration: timedelta) -> str:
    hours, seconds = divmod(duration.seconds, 3600)
    parts = {"d": duration.days, "h": hours, "min": seconds // 60}
    return " ".join(f"{count} {unit}" for unit, count in parts.items() if count) or "under a minute"
