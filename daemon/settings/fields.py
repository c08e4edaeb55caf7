"""Which fields hold the time, station and values, in a trace and in a Kafka message alike."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from gafcast.daemon.settings.base import Repeats
from gafcast.daemon.settings.calendar import ZoneSettings

InputFormat: TypeAlias = Literal[
    "json", "telegraf", "influx", "otlp", "gnmic", "prometheus", "collectd", "ves", "3gpp", "avro"
]


class FieldSettings(ZoneSettings):
    input_format: InputFormat | None = Field(
        None, description="The format of messages. By default each one's shape or framing says."
    )
    schema_registry: SecretStr | None = Field(
        None, description="For Avro, the registry's URL, with USER:PASSWORD@ if it needs a login."
    )
    schema_registry_ca: Path | None = Field(
        None, description="PEM certificates that vouch for the registry. By default, the system's."
    )
    time_field: str | None = Field(None, description="The field that holds the time.")
    station_field: Annotated[tuple[str, ...], Repeats] = Field(
        (), description="The field that names the station. Repeat it to join several with '/'."
    )
    value_field: Annotated[tuple[str, ...], Repeats] = Field(
        (),
        description="A KPI's field, or a pattern such as pm.*; KPI=FIELD renames it. Repeatable.",
    )

    @field_validator("input_format", mode="before")
    @classmethod
    def _any_case_of_format(cls, given: object) -> object:
        return given.lower() if isinstance(given, str) else given

    @field_validator("schema_registry")
    @classmethod
    def _web_address(cls, given: SecretStr | None) -> SecretStr | None:
        try:
            url = urlsplit(given.get_secret_value() if given else "http://host")
            # An @ past the host is that of a password with a slash, which must not be shown.
            sound = (
                url.hostname and url.port != 0 and "@" not in url.path + url.query + url.fragment
            )
        except ValueError:
            sound = False
        if not sound or url.scheme not in ("http", "https"):
            raise ValueError("expected a URL such as https://registry:8081, percent-encoded")
        return given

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
    def kpi_fields(self) -> dict[str, str]:
        """Each KPI named by `--value-field`, and the field that holds it."""
        return dict(map(kpi_and_field, self.value_field))


def kpi_and_field(entry: str) -> tuple[str, str]:
    kpi, renames, field = entry.partition("=")
    return kpi.strip(), (field if renames else kpi).strip()
