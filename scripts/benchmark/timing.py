"""Times whole processes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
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

    def timed(self, *command: str) -> Timed:
        """Runs a program that prints JSON."""
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            started = time.perf_counter()
            process = subprocess.Popen(
                command, stdout=out, stderr=err, cwd=self.folder, env=self.environment()
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            if process.returncode != 0:
                sys.exit(f"{' '.join(command)} failed: {err.read().decode()}")
            unit = 2**20 if sys.platform == "darwin" else 2**10
            return Timed(seconds, usage.ru_maxrss // unit, json.load(out))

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
