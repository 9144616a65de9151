"""What whytree raises and warns of."""

import difflib
import importlib
import os
from collections.abc import Collection, Iterable
from numbers import Integral
from pathlib import Path
from types import ModuleType


class DataError(ValueError):
    """A table, file or saved model cannot be used. The message says where, and what to do."""


class WhytreeWarning(UserWarning):
    """Something was decided for the user that they should know of."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one may be a slip for."""
    return next(iter(difflib.get_close_matches(name, list(known), n=1)), None)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to a mistyped one, or else the first few of them."""
    names = list(known)
    if close := nearest(name, names):
        return f"Did you mean {close!r}?"
    return f"Choose from {', '.join(map(repr, names[:12]))}{', ...' if len(names) > 12 else '.'}"


def missing_file(path: Path) -> FileNotFoundError:
    near = nearest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else None
    remedy = f"Did you mean {near!r}?" if near else "Check the name."
    return FileNotFoundError(f"There is no file {path}. {remedy}")


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise DataError(f"{name} cannot be {value!r} here. {did_you_mean(str(value), map(str, choices))}")


def check_count(name: str, count: object, least: int = 0) -> None:
    """Refuse all but ``None`` and whole numbers from ``least`` up."""
    if count is not None and not (isinstance(count, Integral) and int(count) >= least):
        raise DataError(f"{name} must be a whole number, {least} or more, but it is {count!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or give the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from the {extra!r} extra. "
            f'In whytree\'s source folder, run: pip install ".[{extra}]"'
        ) from error
