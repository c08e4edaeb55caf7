"""How recorded traces are read. These mean the same in every command that takes files."""

import io
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field, field_validator

from gafcast.daemon.settings.base import Repeats
from gafcast.daemon.settings.engine import GridSettings
from gafcast.daemon.settings.fields import FieldSettings

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
DecimalMark: TypeAlias = Literal["point", "comma"]

# A time as typed, for `traces.parse_time`. TOML and Python callers may give a datetime or a number.
TypedTime = Annotated[str, BeforeValidator(str)]


class TraceSettings(GridSettings, FieldSettings):
    files: Annotated[tuple[Path, ...], Repeats] = Field(
        (), description="Each FILE is a trace, a folder of traces, or - for standard input."
    )
    since: TypedTime | None = Field(
        None, alias="from", description="Leave out samples before this time."
    )
    until: TypedTime | None = Field(None, description="Leave out samples from this time on.")
    kpi_field: str | None = Field(None, description="The column that names each row's KPI.")
    wide: Literal["stations", "kpis"] | None = Field(
        None, description="Take every numeric column, each as a station or each as a KPI."
    )
    date_order: DateOrder | None = Field(
        None, description="How to read a date such as 01/02/2026, if the trace does not show it."
    )
    decimal: DecimalMark | None = Field(
        None, description="The decimal mark in 1.234 or 1,234, if the trace does not show it."
    )
    encoding: str | None = Field(
        None, description="The encoding of text that is not UTF-8, UTF-16 or Windows-1252."
    )

    @field_validator("wide", "date_order", "decimal", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> object:
        return given.lower() if isinstance(given, str) else given

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name or "utf-8")
        except LookupError:
            raise ValueError("expected the name of an encoding, such as cp1251 or gbk") from None
        return name
