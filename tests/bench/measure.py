"""Runs a command, and measures its wall time or its memory."""
import os
import random
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# The distribution's programs, whatever else is on PATH, with Python's own allocator turned off.
ENVIRONMENT = {
    "PATH": os.defpath,
    "PYTHONMALLOC": "malloc",
    "PYTHONHASHSEED": "1",
    "PERL_HASH_SEED": "1",
}


class Failure(Exception):
    """A command failed, so there is nothing to measure."""


@dataclass
class Run:
    seconds: float
    output: bytes


@dataclass
class Peaks:
    """Peak resident megabytes. Memory that two processes share counts in both."""

    seconds: float
    command: float
    largest_child: float


def run(
    command: Command,
    statuses: Collection[int] = (0,),
    watch: Callable[[int], None] | None = None,
) -> Run:
    """With `watch`, drops the output, and calls it with the process ID until the command ends."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if watch else subprocess.PIPE,
            stderr=errors,
        )
        while watch and process.poll() is None:
            watch(process.pid)
        output, _ = process.communicate()
        seconds = time.perf_counter() - start
        if process.returncode not in statuses:
            errors.seek(0)
            message = errors.read()[-400:].decode(errors="replace")
            line = shlex.join(map(str, command))
            raise Failure(f"status {process.returncode} from {line}\n{message}")
        return Run(seconds, output or b"")


def processor_seconds(command: Command) -> tuple[float, float]:
    """Of the command's own process, without its children: its first thread's, and all threads'."""
    process = subprocess.Popen(
        command, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    first = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
    # What clock_getcpuclockid gives, which Python lacks.
    total = time.clock_gettime(~process.pid << 3 | 2)
    if process.wait():
        raise Failure(f"status {process.returncode} from {shlex.join(map(str, command))}")
    return first, total


def medians(rounds: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Takes the contenders in turn, so that a change in the machine's load touches all alike.

    Each round has another order. In a virtual machine whose host takes back free pages, memory
    that the last run has just freed is much cheaper to touch than any other.
    """
    shuffler = random.Random(0)
    orders = [shuffler.sample(list(contenders), len(contenders)) for _ in range(rounds)]
    samples = [{name: contenders[name]() for name in order} for order in orders]
    return {name: statistics.median(sample[name] for sample in samples) for name in contenders}


def _read_peaks(pid: int, megabytes: dict[int, float]) -> None:
    try:
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                megabytes[pid] = int(line.split()[1]) / 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _read_peaks(int(child), megabytes)
    except (FileNotFoundError, ProcessLookupError):
        pass  # It has just ended, and its last reading stands.


def peaks(command: Command, statuses: Collection[int] = (0,), interval: float = 0.001) -> Peaks:
    """Samples the kernel's high-water marks, since wait4 gives only one for a whole family."""
    megabytes: dict[int, float] = {}

    def watch(pid: int) -> None:
        megabytes.setdefault(pid, 0.0)
        _read_peaks(pid, megabytes)
        time.sleep(interval)

    seconds = run(command, statuses, watch).seconds
    first, *children = list(megabytes.values()) or [0.0]
    return Peaks(seconds, first, max(children, default=0.0))
