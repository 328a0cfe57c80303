"""Compares heaptrace with other tools. Exits 1 if a result was wrong; slowness is only shown."""
import argparse
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from .bench import TOOLS, Bench
from .measure import Failure
from .sections import SECTIONS
from .workloads import ACCESS_SETS, SETS


def add_list(
    parser: argparse.ArgumentParser, option: str, choices: Collection[str], all_of: bool = True
) -> None:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        for name in set(names).difference(choices):
            raise argparse.ArgumentTypeError(f"'{name}' is not among {', '.join(choices)}")
        return names

    default = list(choices) if all_of else []
    described = ", ".join(choices) if all_of else f"leaves out any of {', '.join(choices)}"
    parser.add_argument(option, type=parse, default=default, metavar="NAME,...", help=described)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH=", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    add_list(parser, "--sections", SECTIONS)
    sets = SETS | ACCESS_SETS
    add_list(parser, "--workloads", [*sets, *(w.name for group in sets.values() for w in group)])
    add_list(parser, "--tools", TOOLS)
    add_list(parser, "--skip", TOOLS, all_of=False)
    parser.add_argument(
        "--against", type=Path, metavar="PATH", help="another heaptrace, for the tiny section"
    )
    parser.add_argument("--rounds", type=int, default=5, help="times are medians of this many")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the scale runs' sizes")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.scale > 0:
        parser.error("--rounds and --scale must be above 0")
    if arguments.against and not shutil.which(arguments.against.resolve()):
        parser.error(f"--against: {arguments.against} is not a program")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    print(f"{platform.platform()}, {len(os.sched_getaffinity(0))} cores, {arguments.rounds} rounds")
    with tempfile.TemporaryDirectory(prefix="heaptrace-bench-") as scratch:
        bench = Bench(
            arguments.build.resolve(),
            Path(scratch),
            arguments.workloads,
            [tool for tool in arguments.tools if tool not in arguments.skip],
            arguments.rounds,
            arguments.scale,
            arguments.against and arguments.against.resolve(),
        )
        for section in arguments.sections:
            try:
                SECTIONS[section](bench)
            except (Failure, FileNotFoundError) as failure:
                bench.check(False, f"{section}: {failure}")
    for problem in bench.problems:
        print(f"bench: {problem}", file=sys.stderr)
    return 1 if bench.problems else 0


if __name__ == "__main__":
    sys.exit(main())
