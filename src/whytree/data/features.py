"""Feature columns to one matrix of floats: deciding their kinds in training, and holding to them afterwards."""

import datetime as dt
import warnings
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from whytree.data.cells import Cells, check_distinct, plain, read_cells, to_naive
from whytree.data.frames import Frame, open_frame
from whytree.data.schema import DAY, EPOCH, Column, Schema, find_column, match_names
from whytree.data.sparse import Sparse
from whytree.errors import DataError, WhytreeWarning
from whytree.parallel import in_threads, worth

Matrix = TypeVar("Matrix", NDArray[Any], Sparse)

_FEWEST_IDENTIFIED = 8  # In fewer rows, a different value in each is no sign of an identifier.
_FEW_ROWS = 8


def learn_features(
    frame: Frame, categorical: Any, kept: NDArray[np.bool_] | None, threads: int
) -> tuple[tuple[Column, ...], NDArray[Any], list[str]]:
    """The columns, their values, and notices. Only the ``kept`` rows give a column its levels."""
    names = frame.names or [f"x{at}" for at in range(frame.n_columns)]
    listed = listed_columns(categorical, names)
    if frame.matrix is not None and not listed:
        return _numeric_columns(tuple(names)), read_only(frame.matrix), []
    if isinstance(frame.matrix, Sparse):
        raise DataError(
            "A sparse matrix holds only numbers. Leave out categorical_features, or give a dense table."
        )
    values = np.empty((frame.n_rows, frame.n_columns), order="F")
    notices: dict[int, str] = {}

    def learn(at: int) -> Column:
        cells = read_cells(frame.column(at), names[at])
        if cells.form == "numbers" and at not in listed:
            check_distinct(cells.values, names[at])
            values[:, at] = cells.values
            return Column(names[at], "number")
        if cells.form == "moments" and at not in listed:
            has_times = (cells.values % DAY > 0).any()
            values[:, at] = cells.values if has_times else cells.values / DAY
            return Column(names[at], "datetime" if has_times else "date")
        cells = cells.as_levels()
        column, codes, notice = _learn_levels(cells, names[at], at in listed, kept)
        np.take(codes, cells.values, out=values[:, at], mode="wrap")
        if notice:
            notices[at] = notice
        return column

    columns = in_threads(learn, range(frame.n_columns), worth(threads, values.size))
    return tuple(columns), read_only(values), [notices[at] for at in sorted(notices)]


@lru_cache(maxsize=4)
def _numeric_columns(names: tuple[str, ...]) -> tuple[Column, ...]:
    return tuple(Column(name, "number") for name in names)


def read_only(matrix: Matrix) -> Matrix:
    """Kernels are compiled afresh for each flag of an array, so they are always given this one."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    view = matrix.view()
    view.flags.writeable = False
    return view


def listed_columns(categorical: Any, names: list[str]) -> set[int]:
    if categorical is None:
        return set()
    given = [categorical] if isinstance(categorical, str | int) else list(categorical)
    if len(given) == len(names) and all(isinstance(each, bool | np.bool_) for each in given):
        return {at for at, is_listed in enumerate(given) if is_listed}
    return {find_column(each, names) for each in given}


def _learn_levels(
    cells: Cells, name: str, is_listed: bool, kept: NDArray[np.bool_] | None
) -> tuple[Column, NDArray[np.float64], str]:
    """The column; what each of the cells' codes becomes, gaps last; and any notice."""
    rows = cells.values if kept is None else cells.values[kept]
    counts = np.bincount(rows + 1, minlength=len(cells.levels) + 1)[1:]
    used = range(len(counts)) if cells.declared == "ordered" else np.flatnonzero(counts).tolist()
    codes = np.full(len(counts) + 1, np.nan)
    is_guessed = not is_listed and not cells.declared
    if is_guessed and (rows_identified := _identifies(counts)):
        _refuse_mixture(cells, name)
        notice = (
            f"Column {name!r} has a different value in {rows_identified}, so it is left out. "
            "To keep it, mark it as categorical; if it holds numbers or dates, convert it from text."
        )
        return Column(name, "ignored"), codes, notice
    levels = [plain(cells.levels[code]) for code in used]
    if all(isinstance(level, float) and level.is_integer() for level in levels):
        levels = [int(level) for level in levels]  # A gap turns a column of whole numbers into floats.
    as_numbers = [_to_number(level) for level in levels]
    ordered = list(dict.fromkeys(levels))
    if cells.declared != "ordered":
        ordered.sort(key=str)
        if None not in as_numbers:
            ordered.sort(key=float)
    column = Column(name, "ordered" if cells.declared == "ordered" else "category", tuple(ordered))
    codes[used] = [column.codes[level] for level in levels]
    notice = ""
    if is_guessed:
        _refuse_mixture(cells, name)
        if len(levels) > 10 and as_numbers.count(None) <= len(levels) // 10:
            notice = (
                f"Column {name!r} is text, so its {len(levels)} values are taken as levels, though they look "
                "like numbers. Convert it to numbers, or mark it as categorical if that is meant."
            )
    return column, codes, notice


def _identifies(counts: NDArray[Any]) -> str:
    """Which rows text with these counts of its levels tells apart, if it is an identifier.

    Names and ticket numbers repeat now and then, yet would still win the root and predict nothing.
    """
    alone, known = np.count_nonzero(counts == 1), counts.sum()
    if alone == known >= _FEWEST_IDENTIFIED:
        return "every row"
    return "most rows" if alone > known / 2 and alone >= 3 * _FEWEST_IDENTIFIED else ""


def _to_number(level: Any) -> float | None:
    try:
        number = float(level)
    except (TypeError, ValueError):
        return None
    return number if number == number else None


def _refuse_mixture(cells: Cells, name: str) -> None:
    is_text = [isinstance(level, str) for level in cells.levels]
    if any(is_text) and not all(is_text):
        word, other = is_text.index(True), is_text.index(False)
        raise DataError(
            f"Column {name!r} mixes text ({cells.levels[word]!r} in row {cells.first_row_of(word)}) with other "
            f"values ({cells.levels[other]!r} in row {cells.first_row_of(other)}). "
            "Write gaps as None, or mark the column as categorical."
        )


def encode_features(
    table: Any, schema: Schema, needed: Collection[int], threads: int = 1, *, keeps_sparse: bool = False
) -> NDArray[Any]:
    """A new table's values, in the schema's order and coding. Columns not ``needed`` may be left as gaps."""
    frame, columns = open_frame(table), schema.columns
    if (by_number := _match_numbers(schema, frame)) is not None:
        positions: Sequence[int] = by_number
    elif schema.is_named and frame.names is not None:
        positions = match_names(schema.names, frame.names)
        _refuse_absent([columns[at].name for at in needed if positions[at] < 0], frame.names)
    elif frame.n_columns == len(columns):
        positions = range(len(columns))
    else:
        raise DataError(
            f"X has {frame.n_columns} features, but whytree is expecting {len(columns)} features as input. "
            "Without names, columns are matched by position."
        )
    is_in_place = frame.matrix is not None and list(positions) == list(range(frame.n_columns))
    if is_in_place and all(columns[at].kind == "number" for at in needed):
        is_made_dense = isinstance(frame.matrix, Sparse) and not keeps_sparse
        in_place: NDArray[Any] = frame.matrix.dense() if is_made_dense else read_only(frame.matrix)
        return in_place
    wanted = {at for at in needed if columns[at].kind != "ignored"}
    if frame.listed is not None and frame.n_rows <= _FEW_ROWS:
        few = _encode_few(frame.n_rows, columns, {at: frame.listed(positions[at]) for at in wanted})
        if few is not None:
            return few
    values = np.empty((frame.n_rows, len(columns)), order="F")
    values[:, [at for at in range(len(columns)) if at not in wanted]] = np.nan

    def encode(at: int) -> str:
        cells = read_cells(frame.column(positions[at]), columns[at].name)
        values[:, at], warning = encode_column(cells, columns[at])
        return warning

    for warning in in_threads(encode, sorted(wanted), worth(threads, frame.n_rows * len(wanted))):
        if warning:
            warnings.warn(warning, WhytreeWarning, stacklevel=4)
    return read_only(values)


def _encode_few(
    n_rows: int, columns: Sequence[Column], listed: dict[int, Sequence[Any]]
) -> NDArray[Any] | None:
    """Rows of only numbers, known levels and gaps, in a tenth of the time that it takes to read their columns."""
    values = np.full((n_rows, len(columns)), np.nan)
    for at, cells in listed.items():
        for row, cell in enumerate(cells):
            if type(cell) in (float, int) and (columns[at].kind == "number" or cell != cell):
                values[row, at] = cell
            elif type(cell) in (str, bool, int) and cell in columns[at].codes:
                values[row, at] = columns[at].codes[cell]
            elif cell is not None:
                return None
    return read_only(values)


def _match_numbers(schema: Schema, frame: Frame) -> list[int] | None:
    """Positions by pandas' numeric labels, when only one of the two tables has them in their default order."""
    if schema.is_named and frame.is_numbered:
        positions = match_names(schema.names, list(map(str, range(frame.n_columns))))
    elif not schema.is_named and frame.names is not None:
        positions = match_names(list(map(str, range(len(schema.columns)))), frame.names)
    else:
        return None
    return None if -1 in positions else positions


def _refuse_absent(absent: list[str], given: Iterable[str]) -> None:
    if absent:
        raise DataError(
            f"The table has no column {', '.join(map(repr, absent))}, which the tree needs. "
            f"Add it, or rename one of: {', '.join(map(repr, list(given)[:20]))}."
        )


def encode_column(cells: Cells, column: Column) -> tuple[NDArray[Any], str]:
    """Cells in a trained column's coding, and a warning if some of their levels are unseen."""
    if column.has_levels:
        cells = cells.as_levels()
        codes = np.array([*(column.code_of(plain(level)) for level in cells.levels), -1])
        values = np.where(codes < 0, np.nan, codes)[cells.values]
        unseen: Any = (
            np.unique(cells.values[np.isnan(values) & ~cells.gaps()]) if (codes[:-1] < 0).any() else []
        )
        if len(unseen) == 0:
            return values, ""
        shown = ", ".join(repr(cells.levels[code]) for code in unseen[:5]) + ", ..." * (len(unseen) > 5)
        return values, f"Column {column.name!r} holds {shown}, not seen in training and so treated as a gap."
    if cells.form != ("numbers" if column.kind == "number" else "moments"):
        cells = cells.as_levels()
        parsed = [_parse(cells, code, column) for code in range(len(cells.levels))]
        cells = Cells("numbers", np.array([*parsed, np.nan])[cells.values])
    return (np.floor(cells.values / DAY) if column.kind == "date" else cells.values), ""


def _parse(cells: Cells, code: int, column: Column) -> float:
    """Read a number or an ISO date that was given as text."""
    level = cells.levels[code]
    try:
        if column.kind == "number":
            return float(level)
        return float(
            (to_naive(dt.datetime.fromisoformat(str(level).strip())) - EPOCH) // dt.timedelta.resolution
        )
    except (TypeError, ValueError):
        if not (cells.values == code).any():
            return np.nan
        raise DataError(
            f"Column {column.name!r} held {column.kind}s in training, but row {cells.first_row_of(code)} holds "
            f"{level!r}. Correct that value, or train again with {column.name!r} marked as categorical."
        ) from None
