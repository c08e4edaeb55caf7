"""The zone of local times, and the public holidays."""

import warnings
from datetime import date
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator

from gafcast.daemon.settings.base import Settings


class ZoneSettings(Settings):
    timezone: str = Field(
        "UTC",
        description="The zone of daily and weekly patterns, and of times that state none, "
        "such as Europe/Madrid.",
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return zone_named(name).key

    @property
    def zone(self) -> ZoneInfo:
        return zone_named(self.timezone)


class CalendarSettings(ZoneSettings):
    holidays: str | None = Field(
        None,
        description="A country or region whose public holidays count as Sundays: ES, or ES-CT.",
    )

    @field_validator("holidays")
    @classmethod
    def _known_holidays(cls, code: str | None) -> str | None:
        if code:
            _holidays(code)
        return code or None

    @property
    def holiday_dates(self) -> tuple[date, ...]:
        return _holidays(self.holidays) if self.holidays else ()


@cache
def zone_named(name: str) -> ZoneInfo:
    """In any letter case. ValueError if there is none. It is read from disk only once."""
    known = name if name == "UTC" else _zone_names().get(name.lower())  # listing them takes 20 ms
    if known is None:
        raise ValueError("expected a name from the tz database, such as Europe/Madrid or UTC")
    return ZoneInfo(known)


@cache
def _zone_names() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones() - {"localtime", "Factory"}}


@cache
def _holidays(code: str) -> tuple[date, ...]:
    import holidays  # a fifth of a second, which a run without holidays never pays

    country, _, region = code.upper().replace("_", "-").partition("-")
    regions = holidays.list_supported_countries().get(country)
    if regions is None:
        raise ValueError("expected a country's ISO 3166 code, such as ES, or a region's: ES-CT")
    if region and region not in regions:
        raise ValueError(f"the regions of {country} are {', '.join(regions) or 'not known'}")
    with warnings.catch_warnings(action="ignore"):  # of years that a calendar does not reach
        return tuple(holidays.country_holidays(country, region or None, range(2000, 2100)))
