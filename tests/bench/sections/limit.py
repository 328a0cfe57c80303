"""Recording within --max-trace-size, beside recording it all."""
from functools import partial

from ..bench import PASS_OR_FAIL, Bench
from ..measure import medians, run
from ..table import Goal, Row
from ..workloads import Workload

LIMIT = 1 << 20


def _row(bench: Bench, workload: Workload) -> Row:
    def record(*options: str) -> float:
        command = list(bench.command(workload, "release"))
        return run([*command[:2], *options, *command[2:]]).seconds

    limited = partial(record, f"--max-trace-size={LIMIT}")
    times = medians(bench.rounds, {"whole": record, "limited": limited})
    limited()  # The last of those runs may have been of either kind.
    trace = bench.recording(workload, "release")
    row = {
        "limited/whole": times["limited"] / times["whole"],
        "file/limit": trace.stat().st_size / LIMIT,
        "report s": run([bench.heaptrace, "report", trace], PASS_OR_FAIL).seconds,
    }
    bench.check(bench.json("report", trace)["verdict"] != "incomplete", f"{workload.name}: folding")
    bench.discard(workload, "release")
    return row


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Recording in release mode within 1 MiB: time and size",
        partial(_row, bench),
        Goal("limited/whole", must=1.1, aim=1),
    )
