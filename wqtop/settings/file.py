"""The optional settings file. wqtop only ever reads it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

import msgspec

from wqtop import words
from wqtop.model import Value
from wqtop.model.batch import BatchChoice
from wqtop.settings.values import UsageError
from wqtop.sources.failure import reason

Theme = Literal["auto", "dark", "light", "terminal"]
Sort = Literal["state", "project", "owner", "waiting", "running", "done", "workers"]

_MAX_BYTES = 2**20
_CHOICES = {"theme": Theme, "sort": Sort, "batch": BatchChoice}
_EXPECTED = {
    "catalogs": 'a list such as ["host:9097"]',
    "managers": 'a list such as ["host:9123", 9124]',
    "batch-options": 'a text such as "-p gpu -A mylab"',
    **{key: f"one of {', '.join(get_args(choices))}" for key, choices in _CHOICES.items()},
    **dict.fromkeys(("interval", "grace"), "a number of seconds"),
    **dict.fromkeys(("ascii", "mouse", "bell", "local"), "true or false"),
}


class Preferences(Value, frozen=True, rename="kebab"):
    catalogs: list[str] | None = None
    managers: list[str | int] = []
    interval: float = 2
    grace: float = 120
    theme: Theme = "auto"
    sort: Sort = "state"
    ascii: bool = False
    mouse: bool = True
    bell: bool = False
    local: bool = True
    batch: BatchChoice = "auto"
    batch_options: str = ""


def location(environment: Mapping[str, str]) -> Path | None:
    home, config = environment.get("HOME"), environment.get("XDG_CONFIG_HOME", "")
    base = Path(config) if config.startswith("/") else Path(home, ".config") if home else None
    return base and base / "wqtop" / "config.toml"


def load(path: Path | None) -> Preferences:
    if path is None:
        return Preferences()
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) or not _exists(path):
            return Preferences()
        raise UsageError(f"{path}: {reason(error)}") from None
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path}: larger than {words.size(_MAX_BYTES)}")
    try:
        table = tomllib.loads(data.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    return msgspec.convert({key: _checked(key, value, path) for key, value in table.items()}, Preferences)


def _exists(path: Path) -> bool:
    """A home that we may not enter holds no file, as far as we can know."""
    try:
        return path.exists()
    except OSError:
        return False


def _checked(key: str, value: object, path: Path) -> object:
    keys = Preferences.__struct_encode_fields__
    if key not in keys:
        raise UsageError(f"{path}: unknown key {key!r}; the keys are {', '.join(keys)}")
    if key in _CHOICES and isinstance(value, str):
        value = value.lower()
    try:
        msgspec.convert({key: value}, Preferences)
    except msgspec.ValidationError:
        raise UsageError(f"{path}: {key} = {value!r:.60} is wrong: expected {_EXPECTED[key]}") from None
    return value
