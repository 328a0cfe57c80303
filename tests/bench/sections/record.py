"""How much each tool slows a program down, start-up and symbol look-up included."""
from functools import partial

from ..bench import MODES, Bench
from ..measure import medians
from ..table import Goal, Row
from ..workloads import Workload

RIVALS = {"release": "heaptrack", "debug": "asan"}


def _row(bench: Bench, workload: Workload) -> Row:
    expected = bench.run(workload, "bare").output

    def seconds(tool: str) -> float:
        done = bench.run(workload, tool)
        # heaptrack writes its own messages around the program's.
        same = expected in done.output if tool == "heaptrack" else expected == done.output
        bench.check(same, f"{workload.name}: the output changed under {tool}")
        return done.seconds

    repeated = ["bare", *bench.chosen(*MODES, "heaptrack", "asan")]
    times = medians(bench.rounds, {tool: partial(seconds, tool) for tool in repeated})
    times |= {tool: seconds(tool) for tool in bench.chosen("valgrind")}
    row = {"bare s": times["bare"]} | {tool: times[tool] / times["bare"] for tool in bench.tools}
    for mode, rival in RIVALS.items():
        if mode in times and rival in times:
            row[f"{rival}/{mode}"] = times[rival] / times[mode]
    return row


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Recording: wall time over the bare program's",
        partial(_row, bench),
        Goal("release", must=1.5, aim=1.25),
        Goal("heaptrack/release", must=2, at_least=True),
        Goal("debug", must=1.8, aim=1.5),
        Goal("asan/debug", must=1, at_least=True, each=True),
    )
