"""What the sections share: the user's choices, the tools, and the recordings made so far."""
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from .measure import Command, Failure, Run, run
from .table import Goal, Row, Table
from .workloads import Workload

MODES = ("release", "debug")
TOOLS = (*MODES, "heaptrack", "asan", "valgrind")
PASS_OR_FAIL = (0, 1)


@cache
def _asan_library() -> str:
    return run(["gcc", "-print-file-name=libasan.so"]).output.decode().strip()


@dataclass
class Bench:
    build: Path
    scratch: Path
    sets: Mapping[str, list[Workload]]
    tools: list[str]
    rounds: int
    scale: float
    problems: list[str] = field(default_factory=list)
    _commands: dict[Workload, Command] = field(default_factory=dict)

    @property
    def heaptrace(self) -> Path:
        return self.build / "bin/heaptrace"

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

    def command(self, workload: Workload, tool: str) -> Command:
        """The workload under a tool, or "bare". Discards the tool's last recording of it."""
        if workload not in self._commands:
            self._commands[workload] = workload.prepare(self.scratch)
        self.discard(workload, tool)
        output = f"{self.scratch}/{workload.name}.{tool}.trace"
        launchers: dict[str, Command] = {
            "bare": [],
            "heaptrack": ["heaptrack", "-o", output],
            "asan": ["env", f"LD_PRELOAD={_asan_library()}", "ASAN_OPTIONS=exitcode=0"],
            "valgrind": ["valgrind", "-q", "--leak-check=full"],
        }
        for mode in MODES:
            launchers[mode] = [self.heaptrace, "record", f"--mode={mode}", "-o", output, "--"]
        return [*launchers[tool], *self._commands[workload]]

    def run(self, workload: Workload, tool: str) -> Run:
        return run(self.command(workload, tool))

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

    def tabulate(self, title: str, measure: Callable[[Workload], Row], *goals: Goal) -> None:
        """Prints a row for each chosen workload, and for each set its mean and the goals."""
        for name, workloads in self.sets.items():
            table = Table(f"{title} ({name} set)")
            for workload in workloads:
                table.add(workload.name, measure(workload))
            table.finish(*goals)
