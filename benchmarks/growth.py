"""How a job's cost grows beside its output, as a Markdown table, for the benchmarks of what reads a tree."""

import time
import tracemalloc
from pathlib import Path


def print_header(title, *names):
    print(f"\n{title}\n")
    print_row(*names)
    print_row("---", *["--:"] * (len(names) - 1))


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def cpu_seconds(work, budget=0.3):
    """The least processor time of as many runs as fit in the budget, and the result."""
    times = []
    while sum(times) < budget and len(times) < 20:
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return min(times), result


def peak_bytes(work):
    """Of what Python and NumPy allocate."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def size_of(output):
    if isinstance(output, Path):
        return output.stat().st_size
    return len(output.encode()) if isinstance(output, str) else memoryview(output).nbytes


def print_growth(title, usual, large, with_memory=True):
    """``usual`` and ``large`` are the same jobs by name. A job returns its text, bytes, array or file."""
    names = ["Usual, ms", "Large, ms", "Large output, kB", "Output grows", "Time grows"]
    print_header(title, "Work", *names, *["Large peak, MB", "Memory grows"] * with_memory)
    for name in usual:
        jobs = usual[name], large[name]
        jobs[0]()  # Imports and compiling are paid once.
        (short, small), (long, big) = ((taken, size_of(output)) for taken, output in map(cpu_seconds, jobs))
        cells = [f"{short * 1e3:,.1f}", f"{long * 1e3:,.1f}", f"{big / 1e3:,.0f}"]
        cells += [f"{big / small:.1f}x", f"{long / short:.1f}x"]
        if with_memory:
            low, high = map(peak_bytes, jobs)
            cells += [f"{high / 1e6:,.1f}", f"{high / low:.1f}x"]
        print_row(name, *cells)
