"""Results on disk: a file for each scenario, so that one can be run again without the rest."""

import statistics
from pathlib import Path

import msgspec

from benchmarks.harness.plan import Figures


class Outcome(msgspec.Struct):
    """Of one trial."""

    sizes: dict[str, int]
    runs: list[Figures] = []
    failure: str | None = None
    output: str = ""
    """The last that it printed, if it failed."""

    @property
    def medians(self) -> Figures:
        return {name: statistics.median(run[name] for run in self.runs) for name in self.runs[0]}


class Result(msgspec.Struct):
    """Of one scenario."""

    outcomes: dict[str, Outcome]
    scale: float
    runs: int
    seconds: float
    date: str
    hardware: str
    versions: list[str]


def save(folder: Path, scenario: str, result: Result) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{scenario}.json").write_bytes(msgspec.json.format(msgspec.json.encode(result)))


def load(folder: Path, scenario: str) -> Result | None:
    path = folder / f"{scenario}.json"
    return msgspec.json.decode(path.read_bytes(), type=Result) if path.exists() else None
