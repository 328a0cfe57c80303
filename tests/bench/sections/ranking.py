"""Whether replay ranks allocators as the real programs do when they run on them."""
from functools import partial
from itertools import combinations

from ..bench import Bench
from ..measure import Command, medians, peaks, run
from ..table import Row, Table
from ..workloads import Workload

ALLOCATORS = {
    "glibc": "system",
    "jemalloc": "libjemalloc.so.2",
    "mimalloc": "libmimalloc.so",
    "tcmalloc": "libtcmalloc_minimal.so.4",
}
# Real runs that differ by less than this are a tie, which no ranking gets wrong.
TIE = 1.03


class Comparison:
    """One measure, time or memory, on the real programs and in their replays."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._figures: list[tuple[str, Row, Row]] = []

    def add(self, name: str, real: Row, replayed: Row) -> None:
        self._figures.append((name, real, replayed))

    def show(self) -> None:
        table = Table(self._title)
        agreements: list[bool] = []
        for name, real, replayed in self._figures:
            agreements += [
                (real[a] < real[b]) == (replayed[a] < replayed[b])
                for a, b in combinations(real, 2)
                if max(real[a], real[b]) > TIE * min(real[a], real[b])
            ]
            pick = min(replayed, key=replayed.__getitem__)
            table.add(
                name,
                real
                | {f"replay {allocator}": value for allocator, value in replayed.items()}
                | {"pick/best": real[pick] / min(real.values())},
            )
        table.finish()
        print(f"  replay orders {sum(agreements)} of {len(agreements)} untied pairs as the runs do")


def _command(bench: Bench, workload: Workload, allocator: str) -> Command:
    library = "" if ALLOCATORS[allocator] == "system" else ALLOCATORS[allocator]
    return ["env", f"LD_PRELOAD={library}", *bench.command(workload, "bare")]


def _milliseconds(command: Command) -> float:
    return 1000 * run(command).seconds


def measure(bench: Bench) -> None:
    time = Comparison("Ranking allocators: milliseconds, real and replayed")
    memory = Comparison("Ranking allocators: peak megabytes, real and replayed")
    for workload in (workload for group in bench.sets.values() for workload in group):
        options = [f"--allocator={library}" for library in ALLOCATORS.values()]
        trace = bench.recording(workload, "release")
        replays = bench.json("replay", trace, f"--repeat={bench.rounds}", *options)["replays"]
        replayed = dict(zip(ALLOCATORS, replays))
        commands = {name: _command(bench, workload, name) for name in ALLOCATORS}
        runs = {name: partial(_milliseconds, command) for name, command in commands.items()}
        time.add(
            workload.name,
            medians(bench.rounds, runs),
            {name: 1000 * replay["seconds"] for name, replay in replayed.items()},
        )
        memory.add(
            workload.name,
            {name: peaks(command).command for name, command in commands.items()},
            {name: replay["peak_rss_bytes"] / 2**20 for name, replay in replayed.items()},
        )
    time.show()
    memory.show()
