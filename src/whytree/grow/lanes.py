"""Sorting columns into lanes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from whytree.kernels import records as k
from whytree.kernels.jit import read_only
from whytree.kernels.records import Ints, Records
from whytree.kernels.sorting import keep_rows, pack, rank
from whytree.parallel import in_slices, worth


def sort_columns(values: NDArray[Any], rows: Ints, columns: Records, threads: int = 1) -> Ints:
    """A lane per column, and a last one in row order. Entries give positions in ``rows``."""
    lanes = np.empty((len(columns) + 1, len(rows)), np.int64)
    lanes[-1] = np.arange(len(rows))

    def sort(part: slice) -> None:
        lost = np.zeros(part.stop - part.start, np.int64)
        pack(values, rows, part.start, lanes[part], lost)
        lanes[part].sort(axis=1)
        rank(values, rows, part.start, lanes[part], lost, columns, np.empty(len(rows), np.int64))

    in_slices(sort, len(columns), worth(threads, lanes.size))
    return lanes


def sort_values(values: NDArray[Any]) -> Ints:
    """The lane of one list of numbers."""
    column = read_only(np.array(values, np.float64).reshape(-1, 1))
    lane: Ints = sort_columns(column, np.arange(len(column), dtype=np.int32), np.zeros(1, k.COLUMN))[0]
    return lane


def select_rows(lanes: Ints, positions: Ints) -> Ints:
    """The lanes of some of the rows, with no new sorting."""
    places = np.full(lanes.shape[1], -1, np.int32)
    places[positions] = np.arange(len(positions))
    selected = np.empty((len(lanes), len(positions)), np.int64)
    keep_rows(lanes, places, selected)
    return selected
