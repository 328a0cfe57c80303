"""A module for each part of the benchmark. To add one, write its `measure` and list it here."""
from collections.abc import Callable

from ..bench import Bench
from . import (
    accuracy, attach, dump, formats, holders, imports, library, limit, mappings, memory, ranking,
    rebuild, record, recorder, replay, report, scale, size, tiny, worst,
)

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "record": record.measure,
    "recorder": recorder.measure,
    "rebuild": rebuild.measure,
    "library": library.measure,
    "accuracy": accuracy.measure,
    "memory": memory.measure,
    "tiny": tiny.measure,
    "mappings": mappings.measure,
    "attach": attach.measure,
    "size": size.measure,
    "limit": limit.measure,
    "report": report.measure,
    "formats": formats.measure,
    "replay": replay.measure,
    "ranking": ranking.measure,
    "import": imports.measure,
    "dump": dump.measure,
    "scale": scale.measure,
    "worst": worst.measure,
    "holders": holders.measure,
}
