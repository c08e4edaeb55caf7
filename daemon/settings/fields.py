"""Which fields hold the time, station and values, in a trace and in a Kafka message alike."""

from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator

from gafcast.daemon.settings.base import Repeats, Settings


class FieldSettings(Settings):
    time_field: str | None = Field(None, description="The field that holds the time.")
    station_field: Annotated[tuple[str, ...], Repeats] = Field(
        (), description="The field that names the station. Repeat it to join several with '/'."
    )
    value_field: Annotated[tuple[str, ...], Repeats] = Field(
        (), description="A field that holds a KPI; KPI=FIELD renames it. Repeat it for several."
    )
    timezone: str = Field(
        "UTC", description="The zone of times that state none, such as Europe/Madrid."
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name == "UTC":  # listing the zones takes 20 ms
            return name
        zones = {zone.lower(): zone for zone in available_timezones() - {"localtime", "Factory"}}
        if name.lower() not in zones:
            raise ValueError("expected a name from the tz database, such as Europe/Madrid or UTC")
        return zones[name.lower()]

    @field_validator("value_field")
    @classmethod
    def _one_field_a_kpi(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        pairs = {kpi_and_field(entry) for entry in given}
        if not all(kpi and field for kpi, field in pairs):
            raise ValueError("expected FIELD or KPI=FIELD")
        if len(dict(pairs)) < len(pairs):
            raise ValueError("two fields are given the same KPI name")
        return given

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def kpi_fields(self) -> dict[str, str]:
        """Each KPI named by `--value-field`, and the field that holds it."""
        return dict(map(kpi_and_field, self.value_field))


def kpi_and_field(entry: str) -> tuple[str, str]:
    kpi, renames, field = entry.partition("=")
    return kpi.strip(), (field if renames else kpi).strip()
