"""A snapshot of ten million blocks that finds their holders, against one that only scans."""
import json
import os
import signal
import subprocess
from pathlib import Path
from statistics import median

from ..bench import MODES, RECORDERS, Bench
from ..builds import Source
from ..measure import ENVIRONMENT, run
from ..table import Goal, Row, Table

BLOCKS = 10_000_000
SHAPES = ("table", "list", "cache")
MOST_ROUNDS = 3
INCOMPLETE = 3


def _snapshot(bench: Bench, mode: str, shape: str, blocks: int, holders: str) -> list[float]:
    """Seconds until the snapshot is in the trace, and for which the program stood still."""
    program = Source("holders.c").build(bench.build / "bench/programs")
    trace = bench.scratch / "holders.trace"
    options = [*RECORDERS[mode], f"--holders={holders}", "-o", str(trace)]
    with subprocess.Popen(
        [bench.heaptrace, "record", *options, program, shape, str(blocks)],
        env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
    ) as recorder:
        assert recorder.stdin and recorder.stdout
        pid = int(recorder.stdout.readline())
        try:
            seconds = run([bench.heaptrace, "snapshot", str(pid)]).seconds
            recorder.stdin.write(b"\n")
            pause = float(recorder.stdout.readline())
        finally:
            os.kill(pid, signal.SIGKILL)  # Its scan at exit would take as long again.
    if holders != "never":
        _check_holder(bench, trace, blocks, f"{shape} in {mode} mode")
    trace.unlink()
    return [seconds, pause]


def _check_holder(bench: Bench, trace: Path, blocks: int, case: str) -> None:
    report = run([bench.heaptrace, "report", "--json", "--top=1", trace], (INCOMPLETE,))
    [holder] = json.loads(report.output)["profile"]["retained"]
    is_right = holder["root"].startswith("global store") and holder["count"] >= blocks // 2 * 2
    bench.check(is_right, f"{case}: {holder['root']} keeps {holder['count']} of {blocks} blocks")


def _row(bench: Bench, mode: str, shape: str, blocks: int) -> Row:
    rounds = [
        _snapshot(bench, mode, shape, blocks, "never")
        + _snapshot(bench, mode, shape, blocks, "snapshots")
        for _ in range(min(bench.rounds, MOST_ROUNDS))
    ]
    scan, scan_pause, holders, pause = (float(median(column)) for column in zip(*rounds))
    return {
        "scan s": scan,
        "holders s": holders,
        "holders/scan": holders / scan,
        "scan pause s": scan_pause,
        "pause s": pause,
        "pause/scan": pause / scan_pause,
    }


def measure(bench: Bench) -> None:
    blocks = max(2, round(BLOCKS * bench.scale))
    for mode in bench.chosen(*MODES):
        table = Table(f"A snapshot of {blocks:,} blocks in {mode} mode, with and without holders")
        for shape in SHAPES:
            table.add(shape, _row(bench, mode, shape, blocks))
        table.finish(
            Goal("holders/scan", must=3, each=True), Goal("pause/scan", aim=1.3, each=True)
        )
