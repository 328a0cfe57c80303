"""The timed part of `heaptrace replay`, beside a plain C loop over the same calls."""
import json
from functools import partial

from ..bench import MODES, Bench
from ..measure import medians, run
from ..table import Goal, Row
from ..workloads import Workload


def _row(bench: Bench, workload: Workload) -> Row:
    trace = bench.recording(workload, "release")

    def seconds(player: str) -> float:
        if player == "loop":
            result = json.loads(run([bench.build / "bench/plain_replay", trace]).output)
        else:
            # The loop has one thread, and so never pays for freeing another thread's block.
            result = bench.json("replay", trace, f"--mode={player}", "--serial")["replays"][0]
        return float(result["seconds"])

    modes = bench.chosen(*MODES)
    times = medians(bench.rounds, {name: partial(seconds, name) for name in ["loop", *modes]})
    return {"loop ms": 1000 * times["loop"]} | {mode: times[mode] / times["loop"] for mode in modes}


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Replay: time over a plain loop's", partial(_row, bench), Goal("release", must=1.5, aim=1.1)
    )
