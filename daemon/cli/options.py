"""Turns a settings class into a command's flags, `GAFCAST_*` variables and config keys."""

import os
import tomllib
from collections.abc import Callable, Mapping
from datetime import timedelta
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from gafcast import InputError
from gafcast.daemon.settings.base import Settings, milliseconds, spell


class _WrongInput(click.ClickException):
    exit_code = 2


class _Text(click.types.StringParamType):
    envvar_list_splitter = ","  # not click's white space, which column names contain


def settings_class(command: str) -> type[Settings]:
    module = import_module(f"gafcast.daemon.settings.{command}")
    found: type[Settings] = getattr(module, f"{command.title()}Settings")
    return found


def options_of(command: str) -> dict[str, FieldInfo]:
    """A command's options, by the names that users type."""
    declared = settings_class(command).model_fields
    return {field.alias or name: field for name, field in declared.items()}


def build_command(
    name: str, commands: Mapping[str, str], run: Callable[[Settings], None]
) -> click.Command:
    """A flag beats a variable, which beats the config file, which beats the default.

    An image changes defaults with a file that GAFCAST_DEFAULTS names.
    """

    def invoke(config: Path | None, **parsed: Any) -> None:
        source = click.get_current_context().get_parameter_source
        given = {
            key: value
            for key, value in parsed.items()
            if source(key) is not ParameterSource.DEFAULT and value != ()
        }
        try:
            stored: dict[str, Any] = {}
            if defaults := os.environ.get("GAFCAST_DEFAULTS"):
                stored = _read_config(Path(defaults), name, commands)
            if config:
                stored |= _read_config(config, name, commands)
            if "files" in given and leader and leader not in stored | given:
                raise InputError(f"To read {given['files'][0]}, put --{leader} before it.")
            run(settings_class(name).of(**stored | given))
        except InputError as error:
            raise _WrongInput(str(error)) from None

    config = click.Option(
        ["--config"],
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar="GAFCAST_CONFIG",
        help="A TOML file with any of these options as keys. Each is also a GAFCAST_* variable.",
    )
    options, leader = options_of(name), settings_class(name).files_follow
    required_first = sorted(options, key=lambda key: not options[key].is_required())
    parameters = [_option(key, options[key]) for key in required_first if key != "files"]
    about = commands[name]
    if leader:
        parameters.append(click.Argument(["files"], nargs=-1, metavar=""))
    elif "files" in options:
        parameters.append(click.Argument(["files"], nargs=-1, metavar="FILE..."))
        about += f"\n\n{options['files'].description}"
    return click.Command(name, callback=invoke, params=[*parameters, config], help=about)


def _option(key: str, field: FieldInfo) -> click.Parameter:
    flag = key.replace("_", "-")
    shared: dict[str, Any] = {"envvar": f"GAFCAST_{key.upper()}", "help": help_of(field)}
    if field.annotation is bool:
        return click.Option([f"--{flag}"], is_flag=True, **shared)
    return click.Option(
        [f"--{flag}"],
        type=_Text(),
        multiple=get_origin(field.annotation) in (tuple, dict),
        metavar=_placeholder(field.annotation),
        **shared,
    )


def help_of(field: FieldInfo) -> str:
    if field.is_required():
        return f"{field.description}  [required]"
    default = field.default
    if isinstance(default, timedelta):
        default = spell(milliseconds(default))
    if default in (None, "") or isinstance(default, bool | tuple | dict):
        return str(field.description)
    return f"{field.description}  [default: {default}]"


def _placeholder(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if inner := get_args(annotation):
        return _placeholder(inner[0])
    return {int: "N", float: "X", Path: "PATH", timedelta: "DURATION"}.get(annotation, "TEXT")


def _read_config(path: Path, command: str, commands: Mapping[str, str]) -> dict[str, Any]:
    """One file serves every command, so only a key that none of them knows is a mistake."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a UTF-8 TOML file: {error}") from None
    stored = {key.lower().replace("-", "_"): value for key, value in table.items()}
    known = {key for other in commands for key in options_of(other)}
    if unknown := stored.keys() - known:
        key = min(unknown)
        hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(key, known, 1))
        raise InputError(f"{path}: {key!r} is not an option.{hint}")
    return {key: value for key, value in stored.items() if key in options_of(command)}
