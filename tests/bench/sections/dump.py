"""`heaptrace dump` in each format.

The nearest thing that heaptrack has is unpacking its file: a line of two fields for each event.
"""
from functools import partial

from ..bench import Bench
from ..measure import Command, medians, run
from ..table import Row
from ..workloads import Workload

FORMATS = ("text", "csv", "jsonl")


def _seconds(command: Command) -> float:
    return run(["sh", "-c", '"$@" >/dev/null', "sh", *command]).seconds


def _row(bench: Bench, workload: Workload) -> Row:
    trace = bench.recording(workload, "release")
    commands: dict[str, Command] = {
        name: [bench.heaptrace, "dump", trace, f"--format={name}"] for name in FORMATS
    }
    if bench.chosen("heaptrack"):
        commands["unpack heaptrack's"] = ["zstd", "-dc", bench.recording(workload, "heaptrack")]
    times = medians(bench.rounds, {name: partial(_seconds, commands[name]) for name in commands})
    millions = bench.events(workload, "release") / 1e6
    return {name: millions / seconds for name, seconds in times.items()}


def measure(bench: Bench) -> None:
    bench.tabulate("Dump: million events a second", partial(_row, bench))
