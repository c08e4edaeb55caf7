"""The base of every settings class, and the value types that they share."""

import re
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from gafcast import InputError

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_PLAINER = {"extra_forbidden": "no such option", "missing": "this option is required"}


class Settings(BaseModel):
    """A field's `description` is its help text. Its alias, if any, is the name that users type."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, defer_build=True, allow_inf_nan=False
    )

    # The option that takes the command's bare arguments too, as in `--history a.csv b.csv`.
    files_follow: ClassVar[str | None] = None

    @classmethod
    def of(cls, /, **options: Any) -> Self:
        """Validate, naming wrong options but never their values, which may be secrets."""
        try:
            return cls(**options)
        except ValidationError as error:
            raise InputError("; ".join(map(_problem, error.errors()))) from None


def _problem(error: Any) -> str:
    message = str(error["msg"]).removeprefix("Value error, ")
    if not error["loc"]:
        return message
    message = _PLAINER.get(error["type"], message)
    return f"--{error['loc'][0]}: ".replace("_", "-") + message


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)(?:(?<=m)in)?", str(text).lower())
    if not match:
        raise ValueError("expected a duration with its unit, such as 30s, 3m, 1h or 7d")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _several(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value,)


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]

# Marks a repeatable option, `Annotated[tuple[str, ...], Repeats]`, which also takes a lone value.
Repeats = BeforeValidator(_several)


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)


def spell(duration: int) -> str:
    """Milliseconds as a user would type them: 180000 is `3m`."""
    sizes = ((unit, round(seconds * 1000)) for unit, seconds in _SECONDS.items())
    return next(f"{duration // size}{unit}" for unit, size in sizes if duration % size == 0)
