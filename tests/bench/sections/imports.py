"""`heaptrace import` and `report` together, beside the reader that each log's own tool has."""
import os
import subprocess
from functools import partial
from itertools import islice
from pathlib import Path

from ..bench import PASS_OR_FAIL, Bench
from ..builds import PROGRAMS
from ..measure import ENVIRONMENT, Command, medians, run
from ..table import Goal, Row
from ..workloads import Workload

# glibc looks up a symbol for every line, so a whole workload would take many minutes.
MTRACE_LINES = 300_000


def _mtrace_log(bench: Bench, workload: Workload) -> Path:
    starter, log = bench.scratch / "start_mtrace.so", bench.scratch / "mtrace.log"
    run(["cc", "-shared", "-fPIC", PROGRAMS / "start_mtrace.c", "-o", starter])
    command = bench.command(workload, "bare")
    reading, writing = os.pipe()
    variables = {
        "LD_PRELOAD": f"libc_malloc_debug.so.0 {starter}",
        "MALLOC_TRACE": f"/dev/fd/{writing}",
    }
    with subprocess.Popen(
        command,
        env=ENVIRONMENT | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[writing],
    ) as process, open(reading, "rb") as lines:
        os.close(writing)
        log.write_bytes(b"".join(islice(lines, max(1, int(MTRACE_LINES * bench.scale)))))
        process.kill()
    return log


def _compare(bench: Bench, log: Path, peer: Command) -> Row:
    trace = bench.scratch / "imported.bin"

    def ours() -> float:
        trace.unlink(missing_ok=True)
        importing = run([bench.heaptrace, "import", log, "-o", trace])
        return importing.seconds + run([bench.heaptrace, "report", trace], (0, 1, 3)).seconds

    times = medians(bench.rounds, {"ours": ours, "peer": lambda: run(peer, PASS_OR_FAIL).seconds})
    return {
        "peer ms": 1000 * times["peer"],
        "heaptrace ms": 1000 * times["ours"],
        "speed-up": times["peer"] / times["ours"],
    }


def _mtrace_row(bench: Bench, workload: Workload) -> Row:
    log = _mtrace_log(bench, workload)
    return _compare(bench, log, ["mtrace", log])


def _heaptrack_row(bench: Bench, workload: Workload) -> Row:
    log = bench.recording(workload, "heaptrack")
    return _compare(bench, log, ["heaptrack_print", log])


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Import and report, beside the mtrace script",
        partial(_mtrace_row, bench),
        Goal("speed-up", must=2, at_least=True),
    )
    if bench.chosen("heaptrack"):
        bench.tabulate(
            "Import and report, beside heaptrack_print",
            partial(_heaptrack_row, bench),
            Goal("speed-up", must=1, aim=2, at_least=True),
        )
