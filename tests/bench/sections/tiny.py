"""The fixed cost: recording tiny leaking programs and reporting on them."""
from functools import partial

from ..bench import RECORDERS, Bench
from ..measure import medians, run
from ..table import Goal, Row, Table, ratios
from ..workloads import Workload, compiled, repeated

TINY = compiled("tiny", "tiny_leak.c")
PROGRAMS = TINY, compiled("iostream", "tiny_iostream.cpp")
SCRIPT_LENGTH = 500


def _row(bench: Bench, workload: Workload, tools: list[str], rounds: int) -> Row:
    def seconds(tool: str) -> float:
        total = bench.run(workload, tool).seconds
        reporter = bench.against if tool == "against" else bench.heaptrace
        if reporter and tool not in ("bare", "valgrind"):
            trace = bench.recording(workload, tool)
            total += run([reporter, "report", trace], statuses=[1]).seconds
        return total

    times = medians(rounds, {tool: partial(seconds, tool) for tool in tools})
    row = {f"{tool} ms": 1000 * times[tool] for tool in tools}
    bench.check_debug_run(workload, must_pass=False)
    return row | ratios(times, ("valgrind", "debug"), *((ours, "against") for ours in RECORDERS))


def measure(bench: Bench) -> None:
    table = Table("A tiny leaking program: record and report")
    tools = bench.chosen(*RECORDERS, "valgrind")
    for program in PROGRAMS:
        table.add(program.name, _row(bench, program, tools, 3 * bench.rounds))
    table.finish(Goal("valgrind/debug", must=10, aim=20, at_least=True, each=True))

    table = Table(f"A shell script that runs it {SCRIPT_LENGTH} times: record and report")
    tools = ["bare", *bench.chosen(*RECORDERS), *(["against"] if bench.against else [])]
    rows = {}
    for program in PROGRAMS:
        script = repeated(f"{program.name}-script", program, SCRIPT_LENGTH)
        rows[program.name] = _row(bench, script, tools, bench.rounds)
        table.add(program.name, rows[program.name])
    table.finish(Goal("debug/against", must=1.5, each=True))

    table = Table("Milliseconds that this adds to each process")
    for name, row in rows.items():
        added = {tool: (row[f"{tool} ms"] - row["bare ms"]) / SCRIPT_LENGTH for tool in tools[1:]}
        table.add(name, added)
    table.finish(Goal("no-access", must=1.2, aim=0.6, row=TINY.name))
