"""Time and memory for very many values, in memory and in a Parquet file.

python benchmarks/scale.py [N]      # N defaults to 1e8, which needs 1 GB of memory and of disk
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

import stepdensity as sd

WRITE = """
import sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
rng, n = np.random.default_rng(0), int(sys.argv[2])
with pq.ParquetWriter(sys.argv[1], pa.schema({"x": pa.float64()})) as file:
    for start in range(0, n, 2**20):
        file.write_table(pa.table({"x": rng.normal(size=min(2**20, n - start))}))
"""


def timed(work: Callable[..., object], *args: object, **options: object) -> tuple[float, float]:
    """Return the least wall and CPU seconds of two runs."""
    runs = []
    for _ in range(2):
        wall, cpu = time.perf_counter(), time.process_time()
        work(*args, **options)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return tuple(np.min(runs, axis=0))


def command_on_parquet(n: int) -> tuple[float, float]:
    """Return the wall seconds and the peak megabytes of the command."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "x.parquet"))
        subprocess.run([sys.executable, "-c", WRITE, path, str(n)], check=True)
        start = time.perf_counter()
        words = sys.executable, "-m", "stepdensity", "fit", path
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the command failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main(n: int) -> None:
    """Print the tables."""
    # First, because a child process inherits its parent's peak memory.
    seconds, megabytes = command_on_parquet(n)
    x = np.random.default_rng(0).normal(size=n)
    sd.fit(x[:10_000], seed=0)  # compiles
    times = {
        f"`np.histogram(x, 256)`, n = {n:,}": timed(np.histogram, x, 256),
        **{f"`sd.fit`, n = {m:,}": timed(sd.fit, x[:m], seed=0) for m in (10_000, n // 10, n)},
    }
    tracemalloc.start()
    sd.fit(x, seed=0)
    extra = tracemalloc.get_traced_memory()[1] / 1e6

    print("| work | wall seconds | CPU seconds |\n|---|---|---|")
    for label, (wall, cpu) in times.items():
        print(f"| {label} | {wall:.2f} | {cpu:.2f} |")
    histogram, small, tenth, full = (wall for wall, _ in times.values())
    print("\n| measure | value | at most |\n|---|---|---|")
    print(f"| time ÷ (2 × histogram + fit of 10,000) | {full / (2 * histogram + small):.2f} | 1 |")
    print(f"| time ÷ time for a tenth of the values | {full / tenth:.1f} | 10 |")
    print(f"| extra memory in Python and NumPy, MB | {extra:.0f} | 300 |")
    print(f"| the command on Parquet ({seconds:.0f} s): peak MB | {megabytes:.0f} | 1,500 |")


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if sys.argv[1:] else 10**8)
