"""What the sections share: the user's choices, the tools, and the recordings made so far."""
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from .measure import Command, Failure, Run, medians, run
from .table import Goal, Row, Table
from .workloads import SETS, Workload

MODES = ("release", "debug")
# "debug" has its defaults, and so checks reads and writes; "no-access" is debug mode without that.
RECORDERS = {
    "release": ["--mode=release"],
    "no-access": ["--mode=debug", "--access=none"],
    "debug": ["--mode=debug"],
}
TOOLS = (*RECORDERS, "heaptrack", "asan", "valgrind")
PASS_OR_FAIL = (0, 1)


@cache
def _asan_library() -> str:
    return run(["gcc", "-print-file-name=libasan.so"]).output.decode().strip()


@dataclass
class Bench:
    build: Path
    scratch: Path
    workloads: Collection[str]
    tools: list[str]
    rounds: int
    scale: float
    against: Path | None
    problems: list[str] = field(default_factory=list)
    _commands: dict[tuple[Workload, tuple[str, ...]], Command] = field(default_factory=dict)

    @property
    def heaptrace(self) -> Path:
        return self.build / "bin/heaptrace"

    @property
    def sets(self) -> dict[str, list[Workload]]:
        return self.chosen_from(SETS)

    def chosen_from(self, sets: Mapping[str, list[Workload]]) -> dict[str, list[Workload]]:
        return {
            name: [one for one in group if name in self.workloads or one.name in self.workloads]
            for name, group in sets.items()
        }

    def chosen(self, *tools: str) -> list[str]:
        return [tool for tool in tools if tool in self.tools]

    def check(self, holds: bool, problem: str) -> None:
        """A wrong result fails the benchmark at its end. A slow one is only shown."""
        if not holds and problem not in self.problems:
            self.problems.append(problem)

    def _recordings(self, workload: Workload, tool: str) -> list[Path]:
        return list(self.scratch.glob(f"{workload.name}.{tool}.*"))

    def discard(self, workload: Workload, tool: str) -> None:
        for recording in self._recordings(workload, tool):
            recording.unlink()

    def _program(self, workload: Workload, *flags: str) -> Command:
        key = workload, flags
        if key not in self._commands:
            source = workload.source
            built = [source.build(self.build / "bench/programs", *flags)] if source else []
            self._commands[key] = [*built, *workload.prepare(self.scratch)]
        return self._commands[key]

    def command(self, workload: Workload, tool: str) -> Command:
        """The workload under a tool, "bare" or "against". Discards the tool's last recording of it.

        ASan is compiled into a workload that has a source, and else is preloaded.
        """
        if tool == "asan" and workload.source:
            return self._program(workload, "-fsanitize=address")
        self.discard(workload, tool)
        output = f"{self.scratch}/{workload.name}.{tool}.trace"
        launchers: dict[str, Command] = {
            "bare": [],
            "heaptrack": ["heaptrack", "-o", output],
            "asan": ["env", f"LD_PRELOAD={_asan_library()}", "ASAN_OPTIONS=exitcode=0"],
            "valgrind": ["valgrind", "-q", "--leak-check=full"],
        }
        for name, options in RECORDERS.items():
            launchers[name] = [self.heaptrace, "record", *options, "-o", output, "--"]
        if self.against:
            launchers["against"] = [self.against, "record", "-o", output, "--"]
        return [*launchers[tool], *self._program(workload)]

    def run(self, workload: Workload, tool: str) -> Run:
        return run(self.command(workload, tool))

    def slowdowns(self, workload: Workload, *tools: str) -> Row:
        """Wall time over the bare program's for those that were chosen. Checks every output."""
        expected = self.run(workload, "bare").output

        def seconds(tool: str) -> float:
            done = self.run(workload, tool)
            # heaptrack writes its own messages around the program's.
            same = expected in done.output if tool == "heaptrack" else expected == done.output
            self.check(same, f"{workload.name}: the output changed under {tool}")
            return done.seconds

        chosen = self.chosen(*tools)
        quick = ["bare", *(tool for tool in chosen if tool != "valgrind")]
        times = medians(self.rounds, {tool: partial(seconds, tool) for tool in quick})
        times |= {tool: seconds(tool) for tool in chosen if tool not in quick}
        return {"bare s": times["bare"]} | {tool: times[tool] / times["bare"] for tool in chosen}

    def check_debug_run(self, workload: Workload, must_pass: bool) -> None:
        """A time means nothing if the checks were not made. Some packaged programs do leak."""
        if not self.chosen("debug"):
            return
        report = self.json("report", self.recording(workload, "debug"))
        accesses = {process["accesses"] for process in report["processes"] if process["gated"]}
        self.check(accesses == {"checked"}, f"{workload.name}: accesses were not checked")
        verdict = report["verdict"]
        self.check(verdict == "pass" or not must_pass, f"{workload.name}: the verdict is {verdict}")

    def recording(self, workload: Workload, tool: str) -> Path:
        """The file that one of the modes, or heaptrack, last wrote; made now if there is none."""
        if not self._recordings(workload, tool):
            self.run(workload, tool)
        for recording in self._recordings(workload, tool):
            return recording
        raise Failure(f"{tool} left no recording of {workload.name}")

    def json(self, *arguments: str | Path) -> Any:
        return json.loads(run([self.heaptrace, *arguments, "--json"], PASS_OR_FAIL).output)

    def summary(self, workload: Workload, mode: str) -> Any:
        return self.json("report", self.recording(workload, mode))["summary"]

    def events(self, workload: Workload, mode: str) -> int:
        summary = self.summary(workload, mode)
        return int(summary["allocations"] + summary["frees"])

    def tabulate(
        self,
        title: str,
        measure: Callable[[Workload], Row],
        *goals: Goal,
        sets: Mapping[str, list[Workload]] = SETS,
    ) -> None:
        """Prints a row for each chosen workload, and for each set its mean and the goals."""
        for name, workloads in self.chosen_from(sets).items():
            table = Table(f"{title} ({name} set)")
            for workload in workloads:
                table.add(workload.name, measure(workload))
            table.finish(*goals)
