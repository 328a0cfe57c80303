"""Whether speed was bought with accuracy: counts and peaks beside heaptrack's."""
import re
from functools import partial

from ..bench import MODES, Bench
from ..measure import Failure, run
from ..table import Row
from ..workloads import Workload

# heaptrack brings libstdc++ into the program, and then counts that library's emergency pool.
EMERGENCY_POOL_BYTES = 72704
COUNT_TOLERANCE = 0.001
# heaptrack prints three or four digits, and threads do not peak alike twice.
PEAK_TOLERANCE = 0.02


def _heaptrack_figures(bench: Bench, workload: Workload) -> tuple[int, float]:
    recording = bench.recording(workload, "heaptrack")
    text = run(["heaptrack_print", "-p0", "-a0", "-T0", "-f", recording]).output.decode()
    count = re.search(r"^calls to allocation functions: (\d+)", text, re.MULTILINE)
    peak = re.search(r"^peak heap memory consumption: ([\d.]+)([BKMG])", text, re.MULTILINE)
    if not count or not peak:
        raise Failure(f"heaptrack_print gave no totals for {workload.name}")
    return int(count[1]), float(peak[1]) * 1000 ** "BKMG".index(peak[2])


def _row(bench: Bench, workload: Workload) -> Row:
    count, peak = _heaptrack_figures(bench, workload)
    row = {"allocations": count, "peak MB": peak / 2**20}
    for mode in bench.chosen(*MODES):
        ours = bench.summary(workload, mode)
        where = f"{workload.name} in {mode} mode"
        bench.check(ours["errors"] == 0, f"{where}: {ours['errors']} heap errors")
        bench.check(
            abs(ours["allocations"] - count) <= COUNT_TOLERANCE * count,
            f"{where}: {ours['allocations']} allocations, and {count} by heaptrack",
        )
        bench.check(
            abs(ours["peak_bytes"] - peak) <= PEAK_TOLERANCE * peak + EMERGENCY_POOL_BYTES,
            f"{where}: a peak of {ours['peak_bytes']} bytes, and {peak:.0f} by heaptrack",
        )
        row[f"{mode} count %"] = 100 * ours["allocations"] / count
        row[f"{mode} peak %"] = 100 * ours["peak_bytes"] / peak
    return row


def measure(bench: Bench) -> None:
    if bench.chosen("heaptrack"):
        bench.tabulate("Accuracy: heaptrack's figures, and ours beside them", partial(_row, bench))
