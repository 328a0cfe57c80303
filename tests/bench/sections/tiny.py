"""The fixed cost: recording a tiny leaking program and reporting on it."""
from functools import partial

from ..bench import MODES, Bench
from ..measure import medians, run
from ..table import Goal, Table
from ..workloads import compiled

TINY = compiled("tiny", "tiny_leak")


def measure(bench: Bench) -> None:
    def seconds(tool: str) -> float:
        total = bench.run(TINY, tool).seconds
        if tool in MODES:
            trace = bench.recording(TINY, tool)
            total += run([bench.heaptrace, "report", trace], statuses=[1]).seconds
        return total

    tools = bench.chosen(*MODES, "valgrind")
    times = medians(3 * bench.rounds, {tool: partial(seconds, tool) for tool in tools})
    row = {f"{tool} ms": 1000 * times[tool] for tool in tools}
    if "debug" in times and "valgrind" in times:
        row["valgrind/debug"] = times["valgrind"] / times["debug"]
    table = Table("A tiny leaking program: record and report")
    table.add(TINY.name, row)
    table.finish(Goal("valgrind/debug", must=10, aim=20, at_least=True))
