"""The programs that are measured. Those in SETS are one process each, as heaptrack needs."""
import shlex
from dataclasses import dataclass
from pathlib import Path

from .builds import PROGRAMS, Source, compiler_for
from .measure import Command, run


@dataclass(frozen=True)
class Workload:
    """In both lines, {programs} is the folder of sources and {scratch} one to write in.

    With a `source`, the command line holds only the arguments of the program built from it.
    """

    name: str
    command_line: str
    setup_script: str = ""
    source: Source | None = None

    def prepare(self, scratch: Path) -> Command:
        folders = {"programs": shlex.quote(str(PROGRAMS)), "scratch": shlex.quote(str(scratch))}
        run(["sh", "-ec", self.setup_script.format(**folders)])
        return shlex.split(self.command_line.format(**folders))


def compiled(name: str, source: str, arguments: str = "") -> Workload:
    program = f"{{scratch}}/{Path(source).stem}"
    return Workload(
        name,
        f"{program} {arguments}",
        f"{compiler_for(source)} -O2 -g -pthread {{programs}}/{source} -o {program}",
    )


def repeated(name: str, child: Workload, times: int) -> Workload:
    script = f'for i in $(seq {times}); do "$0"; done'
    return Workload(name, f"sh -c '{script}' {child.command_line}", child.setup_script)


def side_by_side(name: str, command_line: str, times: int, at_once: int) -> Workload:
    script = f'seq {times} | xargs -P {at_once} -I@ "$@"'
    return Workload(name, f"sh -c '{script}' sh {command_line}")


def _compressor(name: str, options: str, size: int) -> Workload:
    text = f"{{scratch}}/{name}-input"
    setup = f"perl {{programs}}/prose.pl {size} >{text}"
    return Workload(name, f"{name} {options} -c {text}", setup)


# heaptrace is tuned on the first set. The second shows whether that carries over: keep it so.
SETS = {
    "tuned": [
        Workload("python", "python3 {programs}/objects.py"),
        Workload("lua", "lua5.4 {programs}/trees.lua"),
        Workload("sqlite", "sqlite3 -init {programs}/orders.sql :memory: .quit"),
        Workload("jq", "jq -n -f {programs}/groups.jq"),
        Workload("clang", "clang++ -O2 -c {programs}/templates.cpp -o -"),
        compiled("threads", "handoff.c", "2 2000000"),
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

# As a CI job that fills its machine: with long processes, and with short ones.
FAMILIES = (
    side_by_side("8-luas", "lua5.4 {programs}/trees.lua 20", 8, at_once=8),
    side_by_side("60-compiles", "gcc -c {programs}/tiny_leak.c -o /dev/null", 60, at_once=4),
)

_DUKTAPE = Source("javascript.c", ("/usr/share/duktape/duktape.c",))
_STB = Source("images.c")

# For the cost of checking reads and writes, which heavy allocation would hide.
ACCESS_SETS = {
    "computing": [
        Workload("js-sieve", "{programs}/sieve.js", source=_DUKTAPE),
        Workload("jpeg", "jpeg 25", source=_STB),
        Workload("resize", "resize 40", source=_STB),
        Workload("xxhash", "", source=Source("hashes.c")),
    ],
    "allocating": [
        Workload("js-records", "{programs}/records.js", source=_DUKTAPE),
        Workload("png", "png 4", source=_STB),
        Workload("json", "", source=Source("documents.cpp")),
    ],
    "packaged": [
        _compressor("xz", "-6 -T1", 1_000_000),
        _compressor("bzip2", "-9", 5_000_000),
        _compressor("zstd", "-12 --single-thread", 4_000_000),
    ],
}
