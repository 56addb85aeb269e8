"""The file in which a repository keeps the options of `check manifests`. Whoever sends a pull request can edit it."""

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from compliance_operator.cli.common.fail_on import thresholds_in
from compliance_operator.cli.common.own_benchmarks import documents_in
from compliance_operator.core.errors import CommandError

NAME = ".compliance.yaml"
_SINGLE = ("benchmark", "namespace", "baseline")
_REPEATABLE = ("values", "exclude", "exceptions", "failOn")


class Settings(NamedTuple):
    file: str
    taken: Mapping[str, Sequence[str]]  # as they are written there


def take_settings(arguments: argparse.Namespace) -> Settings:
    """Fills in each option that the command line does not give. Raises CommandError."""
    if not (file := _file(arguments)):
        return Settings("", {})
    taken = {}
    for key, values in _read(file).items():
        option = "fail_on" if key == "failOn" else key
        if values and not getattr(arguments, option):
            try:
                meant = [each for value in values for each in _meant(key, value, file.parent, arguments)]
            except (argparse.ArgumentTypeError, OSError, ValueError) as error:
                raise CommandError(f"{file}: {key}: {error}") from None
            setattr(arguments, option, meant[0] if key in _SINGLE else meant)
            taken[key] = values
    return Settings(str(file), taken)


def _file(arguments: argparse.Namespace) -> Path | None:
    if arguments.no_settings or arguments.settings:
        return Path(arguments.settings) if arguments.settings else None
    folders = [*(arguments.files if len(arguments.files) == 1 else ()), "."]
    file = next((path for folder in folders if os.path.lexists(path := Path(folder, NAME))), None)
    if file and not (file.is_file() and _is_within(file, file.parent)):
        raise CommandError(f"{file} is no file, or is a link to one outside its folder")
    return file


def _read(file: Path) -> dict[str, list[str]]:
    found = [document for _, document in documents_in(str(file))] or [{}]
    if len(found) > 1 or not isinstance(given := found[0], dict):
        raise CommandError(f"{file}: the settings are one mapping")
    return {key: _texts(file, key, value) for key, value in given.items()}


def _texts(file: Path, key: str, value: Any) -> list[str]:
    if key not in (*_SINGLE, *_REPEATABLE):
        raise CommandError(f"{file}: there is no setting {key}; there are {', '.join((*_SINGLE, *_REPEATABLE))}")
    values = value if isinstance(value, list) and key in _REPEATABLE else [value]
    if not all(each and isinstance(each, str) for each in values):
        raise CommandError(f"{file}: {key} must be a text{', or a list of them' * (key in _REPEATABLE)}")
    return values


def _meant(key: str, value: str, folder: Path, arguments: argparse.Namespace) -> list[str]:
    """What the command line would say."""
    match key:
        case "failOn":
            return thresholds_in(value, with_new=True)
        case "namespace":
            return [value.lower()]
        case "exclude":
            return [value]
        case "benchmark" if value.lower() in arguments.catalog.benchmark_names:
            return [value]
        case "benchmark":
            # With a slash it is never taken for a name, which would be asked of the kubeconfig's cluster.
            return [f"{os.curdir}{os.sep}{path}" if os.sep not in (path := _inside(folder, value)) else path]
        case "values":
            return [_values(folder, value)]
    return [_inside(folder, value)]


def _values(folder: Path, value: str) -> str:
    """FILE, or CHART=FILE, where CHART is a folder or only its last name."""
    chart, _, name = value.rpartition("=")
    if not chart or os.path.lexists(folder / value):
        return _inside(folder, value)
    pair = f"{folder / chart if (folder / chart).is_dir() else chart}={_inside(folder, name)}"
    if os.path.lexists(pair):
        raise ValueError(f"{pair} is a file too, and would be read in place of {name}")
    return pair


def _inside(folder: Path, name: str) -> str:
    path = folder / name
    below = path.iterdir() if path.is_dir() else ()
    if str(path) == "-" or not all(_is_within(each, folder) for each in (path, *below)):
        raise ValueError(f"{name} leads outside the folder of the settings")
    return str(path)


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
