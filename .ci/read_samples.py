"""Reads a public cloud bill and a raw production trace, and checks their known totals."""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any

BOOK = """
tenant = "acme"
currency = "USD"
timezone = "UTC"

[inputs]
usage = ["usage/*"]

[cost_centers]
all = { aliases = ["vision", "speech", "search", "ads", "risk", "tools"] }

[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [{ sku = "*", price = "3600000" }] }

[[step]]
name = "cloud"
policy = "fixed-split"
pool = "cloud"
params = { weights = { all = 1 } }

[[files]]
path = "openb_*.csv"
skip = { scheduled_time = "", num_gpu = "0" }
ignore = "*"

[files.columns]
id = "name"
start = { column = "scheduled_time", unit = "s", since = 2026-01-01T00:00:00Z }
end = { column = "deletion_time", unit = "s", since = 2026-01-01T00:00:00Z }
sku = { column = "gpu_spec", value = "G2" }
gpu_count = "num_gpu"
gpu_fraction = { column = "gpu_milli", scale = 0.001 }
cost_center = { value = "all" }
"""
MILLI_GPU_SECONDS = Decimal("185294426970")
BILLED = "20.52022672899"


def run(binary: Path, book: Path, *arguments: str) -> dict[str, Any]:
    command = [str(binary), "--format", "json", *arguments]
    result: dict[str, Any] = json.loads(subprocess.check_output(command, cwd=book))
    return result


def new_book(folder: Path) -> Path:
    (folder / "usage").mkdir(parents=True)
    (folder / "book.toml").write_text(BOOK)
    return folder


def monthly_totals(binary: Path, book: Path, usage: Path) -> list[Decimal]:
    """At this book's price, a total is a count of milli-GPU-seconds."""
    shutil.copyfile(usage, book / "usage" / usage.name)
    months = (f"2026-{month:02}" for month in range(1, 6))
    return [Decimal(run(binary, book, "run", month)["total"]) for month in months]


def check_trace(binary: Path, data: Path, scratch: Path) -> None:
    raw, clean = (
        monthly_totals(binary, new_book(scratch / name), data / name)
        for name in ("openb_pod_list_gpuspec33.csv", "usage.csv")
    )
    if raw != clean or sum(raw) != MILLI_GPU_SECONDS:
        sys.exit(f"The raw trace gives {raw}, and the clean one {clean}.")


def check_bill(binary: Path, bill: Path, book: Path) -> None:
    packed = book / "bill.csv.gz"
    packed.write_bytes(gzip.compress(bill.read_bytes()))
    for file in (bill, packed):
        total = run(binary, book, "import", "focus", str(file), "--pool", "cloud")["total"]
        if total != BILLED:
            sys.exit(f"{file.name} imports to {total}, and not to {BILLED}.")
    totals = [run(binary, book, "run", month)["total"] for month in ("2024-09", "2024-10")]
    if totals != ["20.28", "0.24"]:
        sys.exit(f"The bill's months come to {totals}.")


def main() -> None:
    binary, shared = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        check_trace(binary, shared / "data/alibaba", Path(scratch))
        check_bill(binary, shared / "data/focus/focus_sample.csv", new_book(Path(scratch, "bill")))
    print("The raw trace gives its GPU time, and the cloud bill its total.")


if __name__ == "__main__":
    main()
