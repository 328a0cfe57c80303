"""Very large runs, each also at a tenth of its size: time should grow tenfold, and no more."""
import json
import math
from collections.abc import Callable
from dataclasses import dataclass

from ..bench import MODES, PASS_OR_FAIL, Bench
from ..measure import peaks
from ..table import Row, Table
from ..workloads import Workload, compiled, repeated

THREADS = 64
# Rare enough that watching memory does not disturb the time.
SAMPLE_SECONDS = 0.01


@dataclass(frozen=True)
class Shape:
    name: str
    size: int
    workload: Callable[[int], Workload]
    allocations_per_unit: float = 1


def _scale_program(shape: str) -> Callable[[int], Workload]:
    return lambda size: compiled("scale", "scale.c", f"{shape} {size}")


def _threads(size: int) -> Workload:
    return compiled("scale", "handoff.c", f"{THREADS} {math.ceil(size / THREADS)}")


def _processes(size: int) -> Workload:
    return repeated("scale", compiled("scale", "tiny_leak.c"), size)


SHAPES = [
    Shape("events", 1_000_000_000, _scale_program("events"), allocations_per_unit=0.5),
    Shape("live", 20_000_000, _scale_program("live")),
    Shape("stacks", 1_000_000, _scale_program("stacks")),
    Shape("threads", 64_000_000, _threads),
    Shape("processes", 2_000, _processes),
    Shape("list", 10_000_000, _scale_program("list")),
]


def _row(bench: Bench, mode: str, shape: Shape, size: int) -> Row:
    workload = shape.workload(size)
    bare = peaks(bench.command(workload, "bare"), interval=SAMPLE_SECONDS)
    record = peaks(bench.command(workload, mode), interval=SAMPLE_SECONDS)
    trace = bench.recording(workload, mode)
    output = bench.scratch / "report.json"
    report = peaks(
        [bench.heaptrace, "report", "--json", "-o", output, trace], PASS_OR_FAIL, SAMPLE_SECONDS
    )
    found = json.loads(output.read_text())["summary"]["allocations"]
    made = int(size * shape.allocations_per_unit)
    bench.check(found >= made, f"{shape.name} in {mode} mode: {found} of {made} allocations")
    row = {
        "bare s": bare.seconds,
        "record s": record.seconds,
        "report s": report.seconds,
        "bare MB": bare.command,
        "program MB": record.largest_child,
        "recorder MB": record.command,
        "report MB": report.command,
        "trace MB": trace.stat().st_size / 2**20,
    }
    bench.discard(workload, mode)
    return row


def measure(bench: Bench) -> None:
    for mode in bench.chosen(*MODES):
        table = Table(f"Scale in {mode} mode: one run each (threads: allocations by {THREADS})")
        for shape in SHAPES:
            for fraction in (0.1, 1):
                size = max(1, round(shape.size * bench.scale * fraction))
                table.add(f"{shape.name} {size:,}", _row(bench, mode, shape, size))
