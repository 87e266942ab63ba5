"""TOML tables as dataclasses, with an error for every unknown key and wrong type."""

from __future__ import annotations

import dataclasses
import types
import typing
from functools import cache
from typing import Any, Literal, TypeVar

from eemark._base.errors import InputError, suggest

T = TypeVar("T")

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def from_table(kind: type[T], table: object, place: str, **given: Any) -> T:
    """Build the dataclass `kind` from `table`. Fields in `given` are not the table's to set."""
    if not isinstance(table, dict):
        raise InputError("this is not a table", place=place, remedy="Write it under a [heading].")
    hints = _hints(typing.cast(Any, kind))
    fields = {f.name: f for f in dataclasses.fields(kind) if f.name not in given}  # type: ignore[arg-type]
    refuse_unknown(table, fields, place)
    for name, field in fields.items():
        required = field.default is field.default_factory is dataclasses.MISSING
        if required and name not in table:
            remedy = f"Add it, as {_describe(hints[name])}."
            raise InputError(f"'{name}' is missing", place=place, remedy=remedy)
    values = {key: convert(value, hints[key], f"{place}: {key}") for key, value in table.items()}
    return kind(**values, **given)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def refuse_unknown(table: typing.Iterable[str], known: typing.Collection[str], place: str) -> None:
    """Raise for the first key of `table` that is not `known`."""
    for key in table:
        if key not in known:
            raise InputError(f"unknown key '{key}'", place=place, remedy=suggest(key, known))


def convert(value: Any, hint: Any, place: str) -> Any:
    """Return `value` as the type `hint`: a scalar, a Literal, a tuple or a dataclass."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else convert(value, arguments[0], place)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return from_table(hint, value, place)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(convert(item, arguments[0], place) for item in value)
    if hint is float and type(value) in (int, float) and abs(value) < 1e300:
        return float(value)
    if (origin is Literal and value in arguments) or (type(value) is hint and hint is not float):
        return value
    cause = f"{str(value)[:60]!r} will not do here"
    raise InputError(cause, place=place, remedy=f"Write {_describe(hint)}.")


def _describe(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return "one of " + ", ".join(f'"{choice}"' for choice in arguments if choice)
    if origin is tuple:
        return f"a list in brackets, each item {_describe(arguments[0])}"
    return _describe(arguments[0]) if origin else _WORDS.get(hint, "a table")
