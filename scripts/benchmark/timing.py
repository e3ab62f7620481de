"""Times whole processes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from statistics import median
from typing import Any

from book import PERIOD


@dataclass
class Timed:
    seconds: float
    peak_mib: int
    output: Any


@dataclass
class Bench:
    binary: str
    folder: Path
    records: int
    repeats: int

    def environment(self) -> dict[str, str]:
        own = {name: value for name, value in os.environ.items() if "CHARGEBOOK" not in name}
        return {**own, "CHARGEBOOK_KEYS": str(self.folder / "keys")}

    def measured(self, output: Path, *command: str) -> tuple[float, int]:
        """The seconds and the peak MiB of a program, which prints to `output`."""
        peak = [sys.executable, str(Path(__file__).with_name("peak.py").resolve()), str(output)]
        done = subprocess.run(
            [*peak, *command], capture_output=True, cwd=self.folder, env=self.environment()
        )
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed: {done.stderr.decode()}")
        figures = json.loads(done.stdout)
        return figures["seconds"], figures["peak_mib"]

    def timed(self, *command: str) -> Timed:
        """Runs a program that prints JSON."""
        with tempfile.NamedTemporaryFile() as out:
            seconds, peak_mib = self.measured(Path(out.name), *command)
            return Timed(seconds, peak_mib, json.load(out))

    def chargebook(self, *arguments: str) -> Timed:
        return self.timed(self.binary, "--format", "json", *arguments)

    def afresh(self, *options: str) -> Timed:
        """A draft in a new store."""
        shutil.rmtree(self.folder / ".chargebook", ignore_errors=True)
        return self.chargebook(*options, "run", PERIOD)

    def duckdb(self, *pools: str) -> Any:
        """Its time, and its price totals in those pools or in all."""
        rival = str(Path(__file__).with_name("rival.py").resolve())
        return self.timed(sys.executable, rival, "usage.csv", *pools).output

    def medians(self, one_round: Callable[[], list[float]]) -> list[float]:
        """The first round fills the caches of files and compiled policies, and is not counted."""
        rounds = [one_round() for _ in range(self.repeats + 1)][1:]
        return [median(column) for column in zip(*rounds, strict=True)]


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"The answers differ: {what}")


def totals(lines: Iterable[dict[str, Any]]) -> dict[str, Decimal]:
    sums: dict[str, Decimal] = {}
    for line in lines:
        team = line["cost_center"]
        sums[team] = sums.get(team, Decimal(0)) + Decimal(line["amount"])
    return sums


def decimals(amounts: dict[str, str]) -> dict[str, Decimal]:
    require(bool(amounts), "there are no totals")
    return {team: Decimal(amount) for team, amount in amounts.items()}


def require_same_prices(draft: Timed, query: dict[str, Any]) -> None:
    lines = (line for line in draft.output["lines"] if line["step"].endswith(("-rate", "-spot")))
    require(totals(lines) == decimals(query["totals"]), "the teams' price totals")


def close_and_replay(bench: Bench) -> list[Timed]:
    close = bench.chargebook("close", PERIOD)
    bundle = bench.chargebook("bundle", PERIOD, "-o", "month.zip")
    replay = bench.chargebook("replay", "month.zip", "--key", bundle.output["key"])
    require(replay.output["digest"] == close.output["digest"], "the replay's digest")
    return [close, bundle, replay]
