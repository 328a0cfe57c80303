"""The library run alone, beside the other checkers that need no recorder."""
from functools import partial

from ..bench import Bench
from ..measure import Command, medians, run
from ..table import Goal, Row
from ..workloads import Workload


def _row(bench: Bench, workload: Workload) -> Row:
    bare = bench.command(workload, "bare")
    expected = run(bare).output
    # These programs cannot be linked again. Preloaded, libheaptrace.so is just as it is linked.
    commands: dict[str, Command] = {
        "bare": bare,
        "library": ["env", f"LD_PRELOAD={bench.build.resolve()}/lib/libheaptrace.so", *bare],
        "glibc check": ["env", "LD_PRELOAD=libc_malloc_debug.so.0", "MALLOC_CHECK_=3", *bare],
    }
    commands |= {tool: bench.command(workload, tool) for tool in bench.chosen("asan")}

    def seconds(tool: str) -> float:
        done = run(commands[tool])
        bench.check(done.output == expected, f"{workload.name}: the output changed under {tool}")
        return done.seconds

    times = medians(bench.rounds, {tool: partial(seconds, tool) for tool in commands})
    row = {"bare s": times["bare"]}
    row |= {tool: times[tool] / times["bare"] for tool in commands if tool != "bare"}
    if "asan" in times:
        row["asan/library"] = times["asan"] / times["library"]
    return row


def measure(bench: Bench) -> None:
    bench.tabulate(
        "The library alone: wall time over the bare program's",
        partial(_row, bench),
        Goal("asan/library", must=2, at_least=True),
    )
