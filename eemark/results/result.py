"""A stored run."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from eemark._base.errors import InputError, RunError
from eemark._base.text import read_bytes, require_format
from eemark.results.scores import Scores

if TYPE_CHECKING:
    from collections.abc import Callable

FORMAT = 1
RESULT_FILE = "result.json"
RANKS_FILE = "ranks.json"
METERS_FOLDER = "meters"
SCHEMA = Path(__file__).with_name("result.schema.json")
MAX_JSON_BYTES = 256 << 20
_UNTOUCHED = "Use the file as eemark wrote it."


@dataclass(frozen=True)
class Result:
    """A result folder. `data` is its result.json, which docs/results.md describes."""

    folder: Path
    data: dict[str, Any] = field(repr=False)

    @property
    def complete(self) -> bool:
        """False for a run that failed, whose figures are all None."""
        return bool(self.data["status"] == "complete")

    @property
    def seconds(self) -> float | None:
        """Mean seconds per iteration."""
        return cast("float | None", self.data["seconds"])

    @property
    def joules(self) -> float | None:
        """Mean joules per iteration. Read `energy_source` with it."""
        return cast("float | None", self.data["joules"])

    @property
    def energy_source(self) -> Literal["measured", "estimated", "none"]:
        return cast("Literal['measured', 'estimated', 'none']", self.data["energy"]["source"])

    @property
    def clock(self) -> Literal["real", "emulated"]:
        return cast("Literal['real', 'emulated']", self.data["clock"])

    @property
    def scores(self) -> Scores:
        return Scores(*(self.data["scores"][name] for name in Scores._fields))

    @property
    def warnings(self) -> list[str]:
        return list(self.data["warnings"])


class RunFailedError(RunError):
    """The ranks were started and did not finish. `result` is the stored record of that."""

    def __init__(self, error: RunError, result: Result) -> None:
        super().__init__(error.cause, place=error.place, remedy=error.remedy, excerpt=error.excerpt)
        self.result = result


def load_result(path: str | Path) -> Result:
    """Read and check a result, given its folder or its result.json."""
    file = Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)
    return Result(file.parent, read_checked(file, SCHEMA, FORMAT))


def load_ranks(result: Result) -> dict[str, Any] | None:
    """Read the figures of each rank and core, where the run has any."""
    file = result.folder / RANKS_FILE
    return read_checked(file, SCHEMA, FORMAT, "ranks_file") if file.exists() else None


def read_checked(file: Path, schema: Path, newest: int, part: str = "") -> dict[str, Any]:
    """Read a versioned JSON file that must meet `schema`, or its definition called `part`."""
    from fastjsonschema import JsonSchemaValueException

    try:
        content = read_bytes(file, MAX_JSON_BYTES)
        data = json.loads(content, parse_float=_finite, parse_constant=_finite, parse_int=_bounded)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}", place=str(file), remedy=_UNTOUCHED) from None
    if b"\\ud" in content or b"\\uD" in content:  # half of a surrogate pair cannot be printed
        data = json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
    if not isinstance(data, dict) or "format" not in data:
        raise InputError("not a file of eemark's", place=str(file), remedy=_UNTOUCHED)
    require_format(data["format"], newest, str(file))
    try:
        _validator(schema, part)(data)
    except JsonSchemaValueException as error:
        cause = error.message.removeprefix("data").removeprefix(".").strip()[:300]
        raise InputError(f"damaged: {cause}", place=str(file), remedy=_UNTOUCHED) from None
    return data


@cache
def _validator(path: Path, part: str) -> Callable[[object], object]:
    import fastjsonschema

    schema = json.loads(path.read_text())
    if part:
        schema = {"definitions": schema["definitions"], **schema["definitions"][part]}
    return cast("Callable[[object], object]", fastjsonschema.compile(schema, use_default=False))


def _finite(text: str) -> float:
    """No real figure is near these limits, and products of figures within them stay finite."""
    if (number := float(text)) and not 1e-40 < abs(number) < 1e40:
        raise ValueError(f"{text[:20]} is not a finite number of a plausible size")
    return number


def _bounded(text: str) -> int:
    if len(text) > 40:
        raise ValueError("a number has more than 40 digits")
    return int(text)
