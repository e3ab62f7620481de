"""Imports public samples of sacct, and collects public samples of dcgm-exporter from Prometheus."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path

BOOK = 'tenant = "samples"\ncurrency = "USD"\ntimezone = "UTC"\n'
START = 1767607200
HOUR = ["--from", "2026-01-05T10:00:00Z", "--until", "2026-01-05T11:00:00Z"]

Record = dict[str, str]


def records(binary: Path, book: Path, *arguments: str) -> list[Record]:
    """What a command makes, once the store has accepted it too."""
    command = [str(binary), "-C", str(book), "--format", "json", *arguments]
    subprocess.run(command, check=True, capture_output=True)
    printed: list[Record] = json.loads(
        subprocess.run([*command, "--dry-run"], check=True, capture_output=True).stdout
    )
    return printed


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: found {found}, wanted {wanted}")


def gpu_seconds(record: Record) -> int:
    length = datetime.fromisoformat(record["end"]) - datetime.fromisoformat(record["start"])
    return int(length.total_seconds()) * int(record["gpu_count"])


def backfill(sample: str) -> Iterator[str]:
    """An hour of one scrape. Its counters start at 0, and each free device gets a made-up pod."""
    pods = set()
    for name, labels, value in re.findall(r"^(\w+)\{(.*)\} (\S+)$", sample, re.MULTILINE):
        known = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        if not known.get("pod"):
            known |= {"namespace": "ml", "pod": f"p{known['gpu']}-{known.get('GPU_I_ID', '')}"}
        pods.add(f'namespace="{known["namespace"]}",pod="{known["pod"]}"')
        series = ",".join(f'{key}="{text}"' for key, text in known.items())
        for minute in range(61):
            is_before = name.endswith("ENERGY_CONSUMPTION") and minute < 30
            yield f"{name}{{{series}}} {0 if is_before else value} {START + 60 * minute}\n"
    for pod in sorted(pods):
        for minute in range(61):
            yield f'kube_pod_info{{{pod},node="n"}} 1 {START + 60 * minute}\n'
    yield "# EOF\n"


@contextmanager
def prometheus(folder: Path, sample: Path) -> Iterator[str]:
    folder.mkdir()
    (folder / "metrics").write_text("".join(backfill(sample.read_text())))
    (folder / "config").write_text("")
    create = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "metrics", "data"]
    subprocess.run(create, cwd=folder, check=True, capture_output=True)
    command = ["prometheus", "--config.file=config", "--web.listen-address=127.0.0.1:0"]
    command += ["--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"]
    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(command, cwd=folder, stderr=out) as server:
        try:
            while server.poll() is None:
                said = log.read_text()
                address = re.search(r"address=(127\.0\.0\.1:[1-9]\d*)\s", said)
                if address and "Server is ready" in said:
                    yield f"http://{address[1]}"
                    return
                time.sleep(0.05)
            sys.exit(log.read_text())
        finally:
            server.kill()


def main() -> None:
    binary, shared = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        book = Path(scratch)
        (book / "book.toml").write_text(BOOK)
        # Each job's GPUs times its own ElapsedRaw. The second file has only steps.
        for name, seconds in [
            ("multiple-multiline", 1024 * 79396 + 256 * 87356),
            ("running-output", 0),
        ]:
            path = shared / f"data/sacct/gcm-sample-sacct-{name}.txt"
            made = records(binary, book, "import", "sacct", str(path))
            expect(name, sum(map(gpu_seconds, made)), seconds)
        for name, sku, fractions, millijoules in [
            ("runai-mig-4-active", "A100", ["2/7", "1/7", "1/7", "1/7"], 6890956),
            ("runai-fraction-1-workload", "T4", ["1"], 8855497),
            ("cncf-kops", "L4", ["1"], 4742776),
        ]:
            with prometheus(book / name, shared / f"data/dcgm/{name}.prom") as url:
                made = records(binary, book, "collect", "prometheus", "--url", url, *HOUR)
            shares = [(record["sku"], record["gpu_fraction"]) for record in made]
            expect(name, shares, [(sku, fraction) for fraction in fractions])
            kwh = sum(Decimal(record["energy_kwh"]) for record in made)
            expect(name, round(kwh * 3_600_000_000), millijoules)
    print("The samples of sacct and dcgm-exporter give their GPU time and energy.")


if __name__ == "__main__":
    main()
