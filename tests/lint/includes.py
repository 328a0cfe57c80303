"""Checks that includes follow the layout: python3 -m tests.lint.includes [CHECKOUT].

Guest and host may include shared, and never each other. Within each, a folder may include only
itself and lower folders. No modules may include each other in a circle.
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Lowest first. A subfolder that is not listed counts as its parent.
FOLDERS = {
    "shared": [f"lib/shared/{name}" for name in "base system heap session".split()],
    "guest": [
        f"lib/guest/{name}"
        for name in "loader unwind scan core access inspect signals hooks api attach".split()
    ],
    "host": [
        f"lib/host/{name}"
        for name in (
            "util json trace symbols stacks holders attach record import dump analysis load replay "
            "sweep report"
        ).split()
    ] + ["cmd/cli", "cmd"],
}
# The Makefile's -I options, but for include/: any side may use the public headers.
SEARCH_PATH = ["lib", "cmd", "tests"]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


@dataclass(frozen=True)
class Layer:
    side: str
    rank: int
    folder: str


@dataclass(frozen=True)
class Include:
    source: Path
    line: int
    target: Path

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: includes {self.target}"


# From a module to each module that it uses, with the first include that does so.
Graph = dict[str, dict[str, Include]]


def layer_of(path: Path) -> Layer | None:
    for folder in map(str, path.parents):
        for side, folders in FOLDERS.items():
            if folder in folders:
                return Layer(side, folders.index(folder), folder)
    return None


def module_of(path: Path) -> str:
    """x.c, x.h and x_private.h are one module."""
    return str(path.with_suffix("")).removesuffix("_private")


def includes_in(root: Path, source: Path) -> Iterator[Include]:
    text = (root / source).read_text(errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        match = INCLUDE.match(line)
        if not match:
            continue
        beside = [str(source.parent)] if match[1] == '"' else []
        for folder in beside + SEARCH_PATH:
            target = Path(os.path.normpath(Path(folder, match[2])))
            if (root / target).is_file():
                yield Include(source, number, target)
                break


def layering_fault(include: Include) -> str | None:
    user, used = layer_of(include.source), layer_of(include.target)
    if not user:
        return None  # Reported once for its folder.
    if not used:
        return "that is outside the layout"
    if user.side != used.side:
        return None if used.side == "shared" else f"{user.side} may not include {used.side}"
    if used.rank > user.rank:
        return f"that runs upward, from {user.folder} to {used.folder}"
    return None


def shortest_circle(graph: Graph, start: str) -> list[Include]:
    paths: deque[tuple[str, list[Include]]] = deque([(start, [])])
    seen = set()
    while paths:
        module, path = paths.popleft()
        for used, include in graph.get(module, {}).items():
            if used == start:
                return path + [include]
            if used not in seen:
                seen.add(used)
                paths.append((used, path + [include]))
    return []


def circle_faults(includes: list[Include]) -> Iterator[str]:
    """Each module that is in a circle appears in at least one."""
    graph: Graph = {}
    for include in includes:
        user, used = module_of(include.source), module_of(include.target)
        if user != used:
            graph.setdefault(user, {}).setdefault(used, include)
    reported: set[str] = set()
    for circle in sorted(filter(None, (shortest_circle(graph, m) for m in graph)), key=len):
        modules = [module_of(include.source) for include in circle]
        if modules[0] not in reported:
            reported.update(modules)
            steps = "".join(f"\n    {include}" for include in circle)
            yield f"{modules[0]}: in a circle of {len(circle)} modules{steps}"


def faults(root: Path) -> Iterator[str]:
    sources = sorted(
        path.relative_to(root) for top in ("lib", "cmd") for path in (root / top).rglob("*.[ch]")
    )
    if not sources:
        yield f"{root}: no sources under lib or cmd"
    for folder in sorted({source.parent for source in sources if not layer_of(source)}):
        yield f"{folder}: unknown folder; give it a place in tests/lint/includes.py"
    includes = [include for source in sources for include in includes_in(root, source)]
    for include in includes:
        if fault := layering_fault(include):
            yield f"{include}: {fault}"
    yield from circle_faults(includes)


def main() -> int:
    found = list(faults(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
