"""Four price steps in memory on one thread, beside GoRules ZEN."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import book
from timing import Bench, decimals, require, totals

NAMES = ("rate", "peak", "spot", "energy")


def steps() -> str:
    """The same steps are in zen/src/decision.json."""
    weekdays = '["mon", "tue", "wed", "thu", "fri"]'
    window = f"{{ days = {weekdays}, from = 9, until = 18, multiplier = 1.25 }}"
    four = [
        ("rate", "rate-card", "gpu", book.rates("gpu")),
        ("peak", "time-of-use", "gpu", f"params = {{ windows = [{window}] }}"),
        ("spot", "spot-discount", "gpu", "params = { discount = 0.6 }"),
        ("energy", "energy", "power", "params = { price = 0.12, overhead = { gpu = 1.4 } }"),
    ]
    return "".join(book.step(*step) for step in four)


def build_zen() -> str:
    """It is built apart from the workspace, and that takes some minutes the first time."""
    crate = Path(__file__).resolve().with_name("zen")
    target = Path(os.environ.get("CARGO_TARGET_DIR", crate.parents[2] / "target"), "zen").resolve()
    command = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run(command, cwd=crate, check=True)
    return str(target / "release" / "zen-rival")


def beside_zen(bench: Bench) -> None:
    zen, ours = build_zen(), str(Path(bench.binary).parent / "examples" / "in_memory")
    bench = replace(bench, folder=bench.folder / "four")
    bench.folder.mkdir()
    head = book.head('usage = ["../usage.csv"]', book.TEAMS, book.UNITS)
    (bench.folder / "book.toml").write_text(head + steps())
    close = bench.chargebook("close", book.PERIOD).output
    bench.chargebook("bundle", book.PERIOD, "-o", "month.zip")

    def one_round() -> list[float]:
        own, rival = bench.timed(ours, "month.zip").output, bench.timed(zen, "../usage.csv").output
        require(own["digest"] == close["digest"], "the digest in memory and the close's")
        require(totals(close["lines"]) == decimals(rival["totals"]), "the teams' totals")
        return [own["seconds"], rival["seconds"]]

    own, rival = (bench.records / seconds for seconds in bench.medians(one_round))
    print(f"Four steps in memory  {own:,.0f} a second, {own / rival:.2f} times ZEN's {rival:,.0f}")
