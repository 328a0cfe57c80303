"""The programs that are measured. Each runs as one process, which is all that heaptrack follows."""
import shlex
from dataclasses import dataclass
from pathlib import Path

from .measure import Command, run

PROGRAMS = Path(__file__).resolve().parent / "programs"


@dataclass(frozen=True)
class Workload:
    """In both lines, {programs} is the folder of sources and {scratch} one to write in."""

    name: str
    command_line: str
    setup_script: str = ""

    def prepare(self, scratch: Path) -> Command:
        folders = {"programs": shlex.quote(str(PROGRAMS)), "scratch": shlex.quote(str(scratch))}
        run(["sh", "-ec", self.setup_script.format(**folders)])
        return shlex.split(self.command_line.format(**folders))


def compiled(name: str, source: str, arguments: str = "") -> Workload:
    return Workload(
        name,
        f"{{scratch}}/{source} {arguments}",
        f"cc -O2 -g -pthread {{programs}}/{source}.c -o {{scratch}}/{source}",
    )


# heaptrace is tuned on the first set. The second shows whether that carries over: keep it so.
SETS = {
    "tuned": [
        Workload("python", "python3 {programs}/objects.py"),
        Workload("lua", "lua5.4 {programs}/trees.lua"),
        Workload("sqlite", "sqlite3 -init {programs}/orders.sql :memory: .quit"),
        Workload("jq", "jq -n -f {programs}/groups.jq"),
        Workload("clang", "clang++ -O2 -c {programs}/templates.cpp -o -"),
        compiled("threads", "handoff", "2 2000000"),
    ],
    "untuned": [
        Workload("perl", "perl {programs}/words.pl"),
        Workload(
            "git",
            "git -C {scratch}/history log --patch --patience --word-diff main",
            "git init -q {scratch}/history;"
            "perl {programs}/history.pl | git -C {scratch}/history fast-import --quiet",
        ),
        Workload(
            "cc1plus",
            "{scratch}/cc1plus -quiet -O2 -fpreprocessed {scratch}/templates.ii -o -",
            "ln -s $(g++ -print-prog-name=cc1plus) {scratch}/cc1plus;"
            "g++ -E {programs}/templates.cpp -o {scratch}/templates.ii",
        ),
    ],
}
