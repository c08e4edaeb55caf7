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
    separator: str | None = Field(
        None, description="What separates a CSV's cells, such as ; or tab."
    )
    header_row: int | None = Field(
        None, ge=0, le=200, description="The row of column names, from 1, or 0 if there is none."
    )
    zone_field: str | None = Field(
        None, description="The column that gives each row's time zone, or '' for none."
    )
    sheet: Annotated[tuple[str, ...], Repeats] = Field(
        (), description="A sheet to read, in place of all that hold a trace. Repeat it for several."
    )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        mark = "\t" if given in ("tab", "\\t") else given
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError("expected one ASCII character, or tab")
        return mark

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
