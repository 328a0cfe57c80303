"""Each report format beside heaptrack_print, on a tiny trace and on those of the workloads.

heaptrack_print gives a profile by default, and folded stacks when asked.
"""
from functools import partial

from ..bench import PASS_OR_FAIL, Bench
from ..measure import Command, medians, run
from ..table import Goal, Row, Table
from ..workloads import Workload
from .tiny import TINY

PLAIN_FORMATS = ("text", "json", "sarif", "junit", "github", "baseline", "lsan", "valgrind", "html")
FORMATS = {
    **{name: [f"--format={name}:/dev/null"] for name in PLAIN_FORMATS},
    "profile": ["--format=text:/dev/null", "--top=10"],
    "json prof.": ["--format=json:/dev/null", "--top=10"],
    "folded": ["--format=folded:/dev/null", "--by=count"],
}
GOAL = Goal("peer/profile", must=2, at_least=True, each=True)


def _seconds(command: Command) -> float:
    return run(command, PASS_OR_FAIL).seconds


def _row(bench: Bench, workload: Workload) -> Row:
    report: Command = [bench.heaptrace, "report", bench.recording(workload, "release")]
    commands: dict[str, Command] = {name: [*report, *FORMATS[name]] for name in FORMATS}
    if bench.chosen("heaptrack"):
        commands["peer"] = ["heaptrack_print", bench.recording(workload, "heaptrack")]
        commands["peer fold"] = [*commands["peer"], "-p0", "-a0", "-T0", "-F", "/dev/null"]
    times = medians(bench.rounds, {name: partial(_seconds, commands[name]) for name in commands})
    row = {name: 1000 * seconds for name, seconds in times.items()}
    if "peer" in times:
        row["peer/profile"] = times["peer"] / times["profile"]
        row["peer/folded"] = times["peer fold"] / times["folded"]
    return row


def measure(bench: Bench) -> None:
    title = "Report formats: milliseconds; the peer is heaptrack_print"
    table = Table(f"{title} (a tiny trace)")
    table.add(TINY.name, _row(bench, TINY))
    table.finish(GOAL)
    bench.tabulate(title, partial(_row, bench), GOAL)
