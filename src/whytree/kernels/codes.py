"""Passes over a column's level codes, in which -1 is a gap. NumPy would widen them first, and take thrice as long."""

from whytree.kernels.jit import kernel
from whytree.kernels.records import Floats, Ints


@kernel
def count_codes(codes: Ints, counts: Ints) -> None:
    """Add up each code's rows, with those of gaps last."""
    for code in codes:
        counts[code] += 1


@kernel
def recode(codes: Ints, meanings: Floats, values: Floats) -> None:
    """Write what each code means, that of gaps being last."""
    for row in range(len(codes)):
        values[row] = meanings[codes[row]]
