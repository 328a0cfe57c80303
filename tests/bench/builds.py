"""Programs built from source, with and without ASan. Builds are slow, so they are kept."""
import hashlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from .measure import run

PROGRAMS = Path(__file__).resolve().parent / "programs"


def compiler_for(source: str) -> str:
    return "g++" if source.endswith(".cpp") else "gcc"


@dataclass(frozen=True)
class Source:
    """A driver in the folder of programs, and the files of the library that it drives."""

    driver: str
    library: tuple[str, ...] = ()

    def build(self, cache: Path, *flags: str) -> Path:
        compiler = compiler_for(self.driver)
        line = [compiler, "-O2", "-g1", *flags, str(PROGRAMS / self.driver), *self.library]
        # The preprocessed text changes with the library's headers too.
        inputs = run([*line, "-E"]).output + run([compiler, "--version"]).output
        digest = hashlib.sha256(shlex.join(line).encode() + inputs).hexdigest()[:12]
        program = cache / f"{Path(self.driver).stem}-{digest}"
        if not program.exists():
            cache.mkdir(parents=True, exist_ok=True)
            unfinished = program.with_suffix(".part")
            run([*line, "-lm", "-o", unfinished])
            unfinished.rename(program)
        return program
