"""Prints figures as they come, and holds them against the project's goals."""
import statistics
from dataclasses import dataclass

Row = dict[str, float]


def ratios(figures: Row, *pairs: tuple[str, str]) -> Row:
    """A column "a/b" for each pair of which both were measured."""
    return {f"{a}/{b}": figures[a] / figures[b] for a, b in pairs if a in figures and b in figures}


@dataclass(frozen=True)
class Goal:
    """A bound on a column's geometric mean, on the named `row`, or with `each` on the worst."""

    column: str
    must: float | None = None
    aim: float | None = None
    at_least: bool = False
    each: bool = False
    row: str = ""

    def judge(self, cells: dict[str, float]) -> str:
        values = [cells[self.row]] if self.row else list(cells.values())
        worst = min(values) if self.at_least else max(values)
        value = worst if self.each else _mean(values)

        def against(bound: float) -> str:
            met = value >= bound if self.at_least else value <= bound
            return f"{bound:g} {'or more' if self.at_least else 'or less'}: " + (
                "met" if met else "MISSED"
            )

        must = "" if self.must is None else f"; must be {against(self.must)}"
        aim = "" if self.aim is None else f"; aim {against(self.aim)}"
        which = self.row or ("worst" if self.each else "mean")
        return f"{self.column}, {which} {_number(value)}{must}{aim}"


def _mean(values: list[float]) -> float:
    return statistics.geometric_mean(values) if all(values) else 0.0


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.{3 if value < 1 else 2}f}"


class Table:
    def __init__(self, title: str) -> None:
        self._title = title
        self._rows: dict[str, Row] = {}

    def _print(self, name: str, cells: dict[str, str]) -> None:
        columns = (cell.rjust(max(len(heading), 10) + 2) for heading, cell in cells.items())
        print(name.ljust(20) + "".join(columns), flush=True)

    def add(self, name: str, row: Row) -> None:
        """An empty row, as when the tools that it needs were not chosen, is left out."""
        if not row:
            return
        if not self._rows:
            print(f"\n{self._title}")
            self._print("", {heading: heading for heading in row})
        self._rows[name] = row
        self._print(name, {heading: _number(value) for heading, value in row.items()})

    def finish(self, *goals: Goal) -> None:
        columns = {
            heading: {name: row[heading] for name, row in self._rows.items()}
            for heading in next(iter(self._rows.values()), {})
        }
        if len(self._rows) > 1:
            means = {key: _number(_mean(list(cells.values()))) for key, cells in columns.items()}
            self._print("geometric mean", means)
        for goal in goals:
            if goal.column in columns and goal.row in ("", *self._rows):
                print(f"  {goal.judge(columns[goal.column])}")
