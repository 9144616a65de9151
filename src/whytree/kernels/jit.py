"""The ``@kernel`` decorator: one function, interpreted on tiny tables and compiled on all others.

Loading Numba takes about a second and the first compilation many more, while a
textbook table takes milliseconds in plain Python. So kernels run interpreted
until one is given a large array, or until that has cost too much in all.

Kernels never allocate: they fill the buffers that they are given. That lets
them be compiled without reference counting, which costs more than a small
node's whole search. Every kernel must live in this package, whose digest keys
the cache, and must give the same answer interpreted and compiled.
"""

import functools
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Values = TypeVar("Values")


class _Mode:
    largest_interpreted = 512  # array elements
    seconds_left = 2.0
    compiled = False


class _Thread(threading.local):
    interpreting = False


_thread = _Thread()
_lock = threading.Lock()


def kernel(function: Function, *, inline: bool = False) -> Function:
    """Make ``function`` callable from Python and from other kernels, with positional arguments."""
    compiled: Callable[..., Any] | None = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if _thread.interpreting:
            return function(*arguments)
        if not _Mode.compiled and _are_small(arguments):
            return _interpret(function, arguments)
        if compiled is None:
            with _lock:
                from whytree.kernels.compiler import compile_entry

                _Mode.compiled, compiled = True, compile_entry(function)
        return compiled(*arguments)

    call.is_inline = inline  # type: ignore[attr-defined]
    return cast(Function, call)


def inline_kernel(function: Function) -> Function:
    """A kernel that is merged into its callers, as it runs once per row or per column."""
    return kernel(function, inline=True)


def _are_small(arguments: tuple[Any, ...]) -> bool:
    largest = max((each.size for each in arguments if isinstance(each, np.ndarray)), default=0)
    return largest <= _Mode.largest_interpreted and _Mode.seconds_left > 0


def _interpret(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    started = time.thread_time()
    _thread.interpreting = True
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    finally:
        _thread.interpreting = False
        _Mode.seconds_left -= time.thread_time() - started


def read_only(values: Values) -> Values:
    """A table's values as kernels are always given them, since each flag of an array would be compiled afresh."""
    if not isinstance(values, np.ndarray):
        return values
    view = values.view()
    view.flags.writeable = False
    return view


def interpret_more() -> None:
    """For a process that does one job and ends, and so could not repay the loading of Numba on a small table."""
    _Mode.largest_interpreted = 2500


def prefetch(array: Any, index: int) -> None:
    """In a compiled kernel, start loading ``array[index]`` into the cache."""
