"""The course's settings for time zones and late work."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from nbgrader.preprocessors import AssignLatePenalties
from traitlets.config import Config

from tritonlab.course.records.timestamps import find_zone, read_time, show_time
from tritonlab.course.settings import CONFIG_FILE
from tritonlab.layout import CourseError


def _number(config: Config, name: str, most: float) -> float:
    value = config.Tritonlab.get(name, 0)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
        raise CourseError(
            f"c.Tritonlab.{name} is {value!r} in {CONFIG_FILE}; it must be a number from 0 to {most:g}."
        )
    return value


@dataclass(frozen=True)
class TimePolicy:
    zone: ZoneInfo | None
    #: The zones whose abbreviations this course's timestamps may hold.
    local_zones: tuple[ZoneInfo, ...]
    percent_per_day: float
    grace: timedelta
    #: nbgrader's own way to penalise, if the settings choose one. A daily rate comes first.
    plugin: Any = None

    @classmethod
    def of(cls, config: Config) -> Self:
        name = config.Tritonlab.get("timezone", "")
        zone = find_zone(str(name))
        if name and not zone:
            raise CourseError(
                f"c.Tritonlab.timezone is {name!r} in {CONFIG_FILE}; it must be a name like 'America/New_York'."
            )
        exchange_zone = find_zone(str(config.Exchange.get("timezone", "")))
        has_plugin = (
            "plugin_class" in config.AssignLatePenalties
            or config.LateSubmissionPlugin.get("penalty_method", "none") != "none"
        )
        return cls(
            zone,
            tuple(filter(None, [zone, exchange_zone])),
            _number(config, "late_percent_per_day", 100),
            timedelta(minutes=_number(config, "late_grace_minutes", 7 * 24 * 60)),
            AssignLatePenalties(config=config).plugin_class(config=config) if has_plugin else None,
        )

    def read(self, text: str) -> datetime:
        return read_time(text, self.zone, self.local_zones)

    def show(self, time: datetime) -> str:
        return show_time(time, self.zone)

    @property
    def penalises(self) -> bool:
        return bool(self.percent_per_day or self.plugin)

    def penalty(self, student: str, score: float, most: float, lateness: timedelta) -> float:
        if lateness <= self.grace or not self.penalises:
            return 0.0
        if self.percent_per_day:
            lost = math.ceil((lateness - self.grace) / timedelta(days=1)) * self.percent_per_day / 100 * most
        else:
            lost = self.plugin.late_submission_penalty(student, score, lateness.total_seconds()) or 0
        return round(max(0.0, min(float(lost), score)), 2)
