"""Checks the bucket on SeaweedFS, for scripts/check-bucket. All usage is made up."""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

CHARGEBOOK = str(Path(sys.argv[1]).resolve())
KEY_ID, SECRET = "check", "made-up-secret"
# SeaweedFS makes a missing bucket for an admin's key, and not for this one.
WRITER_ID = "writer"
DAY_MICROSECONDS = 86_400_000_000
BOOK = """tenant = "acme"
currency = "USD"
timezone = "UTC"
[inputs]
usage = ["usage/*"]
[cost_centers]
a = {}
b = {}
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [{ sku = "*", price = "2.00" }] }
"""


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


class ObjectStore:
    """SeaweedFS, which listens on loopback alone and reports to nobody."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        identity = {
            "name": "check",
            "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        writer = {
            "name": WRITER_ID,
            "credentials": [{"accessKey": WRITER_ID, "secretKey": SECRET}],
            "actions": ["Read", "Write"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, writer]}))
        names = [
            f"{part}.port{kind}"
            for part in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        self.folder = folder
        self.command = [
            *"weed server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false".split(),
            *"-s3.port.iceberg=0 -s3.config=s3.json -dir=. -volume.max=64".split(),
            *"-master.volumeSizeLimitMB=64 -volume.minFreeSpace=0 -volume.preStopSeconds=0".split(),
            *"-filer.localSocket=filer.sock -s3.localSocket=s3.sock".split(),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]

    def send(self, method: str, path: str, body: str = "") -> str | None:
        signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY_ID}:{SECRET}"]
        signing += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        data = ["--data-binary", body] if body else []
        curl = [
            "curl",
            "--silent",
            "--fail",
            "--noproxy",
            "*",
            "--max-time",
            "10",
            "--request",
            method,
        ]
        done = subprocess.run(
            [*curl, *signing, *data, self.url + path], capture_output=True, text=True
        )
        return done.stdout if done.returncode == 0 else None

    def start(self) -> None:
        log = open(self.folder / "log", "a")
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        self.process = subprocess.Popen(
            self.command, cwd=self.folder, env=environment, stdout=log, stderr=log
        )
        for _ in range(120):
            self.send("PUT", "/books")
            if self.send("PUT", "/books/ready", "x" * 4096) is not None:
                return
            time.sleep(0.5)
        raise SystemExit(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-2000:]}")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def objects(self, prefix: str) -> list[str]:
        listing = self.send("GET", f"/books?list-type=2&max-keys=10000&prefix={prefix}")
        assert listing and "<IsTruncated>false" in listing, listing
        return [key for key in re.findall("<Key>(.*?)</Key>", listing) if not key.endswith("/")]

    def objects_once_quiet(self, prefix: str) -> set[str]:
        """SeaweedFS may finish an upload some seconds after its sender was killed."""
        before = None
        while (listed := set(self.objects(prefix))) != before:
            before = listed
            time.sleep(10)
        return listed


class Book:
    def __init__(self, folder: Path, database: str, bucket: str) -> None:
        (folder / "usage").mkdir(parents=True)
        (folder / "book.toml").write_text(BOOK)
        self.folder = folder
        self.environment = {
            "PATH": os.environ["PATH"],
            "CHARGEBOOK_DB": database,
            "CHARGEBOOK_KEYS": str(folder / "keys"),
            "CHARGEBOOK_CACHE": str(folder.parent / "cache"),
            "CHARGEBOOK_BUCKET": bucket,
            "CHARGEBOOK_BUCKET_KEY_ID": KEY_ID,
            "CHARGEBOOK_BUCKET_SECRET": SECRET,
        }

    def start(self, line: str, **changes: str) -> subprocess.Popen[str]:
        environment = self.environment | {
            f"CHARGEBOOK_{name}": value for name, value in changes.items()
        }
        command = [CHARGEBOOK, "--format", "json", *line.split()]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, cwd=self.folder, env=environment, stdout=pipe, stderr=pipe, text=True
        )

    def run(self, line: str, **changes: str) -> Any:
        process = self.start(line, **changes)
        out, errors = process.communicate()
        assert process.returncode == 0, f"{line}: {errors}"
        return json.loads(out)

    def refuses(self, line: str, words: str, **changes: str) -> None:
        process = self.start(line, **changes)
        _, errors = process.communicate()
        assert process.returncode == 1 and words in errors, f"{line}: {errors}"

    def in_bucket(self) -> int:
        return int(self.run("tenant list")[0]["bucket_bytes"])

    def sql(self, statement: str) -> list[str]:
        """The first column of each row."""
        database = self.environment["CHARGEBOOK_DB"]
        if database.startswith("postgres"):
            psql = ["psql", "--no-psqlrc", "--quiet", "-At", "-c", statement, database]
            return subprocess.check_output(psql, text=True).splitlines()
        with closing(sqlite3.connect(database, isolation_level=None)) as connection:
            return [row[0] for row in connection.execute(statement)]

    def close(self, month: int) -> None:
        """For an hour of 28 days, `a` has the day's number of GPUs, and `b` the month's."""
        rows = ["id,start,end,sku,gpu_count,cost_center"]
        for day in range(1, 29):
            date = f"2026-{month:02}-{day:02}"
            rows += [
                f"{team}{date},{date}T00:00Z,{date}T01:00Z,H100,{gpus},{team}"
                for team, gpus in (("a", day), ("b", month))
            ]
        (self.folder / f"usage/{month}.csv").write_text("\n".join(rows) + "\n")
        self.check_bills(self.run(f"close 2026-{month:02}"), month)

    @staticmethod
    def check_bills(statement: Any, month: int) -> None:
        bills = {center["name"]: center["amount"] for center in statement["cost_centers"]}
        assert bills == {"a": "812.00", "b": f"{56 * month}.00"}, bills


def check(store: ObjectStore, folder: Path, database: str) -> None:
    prefix = folder.name
    book = Book(folder, database, f"{store.url}/books/{prefix}")
    for month in (1, 2, 3):
        book.close(month)
    explain = "explain 2026-01 --record a2026-01-09"
    explained = book.run(explain)
    book.refuses("bucket fill", "the bucket failed", BUCKET_SECRET="wrong")
    mistyped = f"{store.url}/mistyped/{prefix}"
    book.refuses("bucket fill", "that the bucket exists", BUCKET=mistyped, BUCKET_KEY_ID=WRITER_ID)
    assert book.in_bucket() == 0

    # Each mover is killed a little later than the last, until one has finished.
    partial = set()
    for turn in range(180):
        mover = book.start("bucket fill")
        try:
            assert mover.wait(0.02 * 1.03**turn) == 0, mover.communicate()
            break
        except subprocess.TimeoutExpired:
            mover.kill()
            mover.communicate()
        partial.add(book.in_bucket())
    partial -= {0, book.in_bucket()}
    assert partial, "no kill came in the middle of a move"
    needed = {f"{prefix}/{name}" for name in book.sql("SELECT object FROM blob_objects")}
    assert store.objects_once_quiet(prefix) > needed, "no kill left an upload behind"
    # An upload counts as abandoned only after a day.
    book.sql(f"UPDATE stray_objects SET unused_since = unused_since - {DAY_MICROSECONDS}")
    book.run("gc", BUCKET_KEEP_DAYS="0")
    assert set(store.objects(prefix)) == needed
    book.run("verify")
    assert book.run(explain) == explained

    racers = [
        book.start(line, BUCKET_KEEP_DAYS="0")
        for line in ("bucket drain", "gc", "bucket fill", "gc")
    ]
    for racer in racers:
        racer.communicate()
    book.run("bucket fill", BUCKET_KEEP_DAYS="0")
    book.run("verify")
    book.refuses(explain, "CHARGEBOOK_BUCKET is not set", BUCKET="")
    book.refuses("bucket fill", "names this store's bucket", BUCKET=f"{store.url}/books/other")

    store.stop()
    book.check_bills(book.run("statement 2026-01"), 1)
    book.close(4)
    book.refuses(explain, "the bucket failed")
    assert "moved" not in book.run("gc")
    store.start()
    assert book.run("gc")["moved"]["blobs"] >= 56
    book.run("bundle 2026-04 -o april.zip")
    book.run("replay april.zip")

    # What an archive frees stays in the bucket for the backups, until its days are over.
    book.run("gc", BUCKET_KEEP_DAYS="0")
    before = len(store.objects(prefix))
    freed = book.run("archive create 2026-01 --bundle january.zip")["blobs"]
    assert freed >= 56 and len(store.objects(prefix)) == before
    book.run("gc", BUCKET_KEEP_DAYS="0")
    assert len(store.objects(prefix)) == before - freed
    book.run("archive restore 2026-01 --bundle january.zip")
    assert book.run(explain) == explained

    # A copy that shares the bucket keeps its blobs when the original is removed.
    book.run("tenant suspend acme --reason check")
    book.run("tenant export acme -o acme.zip")
    copy = {"DB": str(folder / "copy.db")}
    book.run("tenant import acme.zip", **copy)
    book.run("bucket fill", **copy)
    before = len(store.objects(prefix))
    book.run("tenant remove acme --exported acme.zip", BUCKET_KEEP_DAYS="0")
    assert len(store.objects(prefix)) < before
    book.run("verify", **copy)
    book.run("bucket drain", **copy)
    book.run("verify", BUCKET="", **copy)

    book.run("bucket fill", BUCKET_KEEP_DAYS="0", **copy)
    for key in store.objects(prefix):
        store.send("PUT", f"/books/{key}", "changed")
    book.refuses("verify", "damaged", **copy)
    print(f"{prefix}: sound after {turn} kills, {len(partial)} of them in the middle of a move")


def main() -> None:
    script = Path(__file__).with_name("postgres")
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as name,
        subprocess.Popen(
            [script, str(free_ports(1)[0])], stdin=pipe, stdout=pipe, text=True
        ) as postgres,
    ):
        folder = Path(name)
        assert postgres.stdout
        url = postgres.stdout.readline().strip()
        store = ObjectStore(folder / "seaweedfs")
        try:
            store.start()
            check(store, folder / "sqlite", str(folder / "store.db"))
            check(store, folder / "postgres", f"{url}/postgres")
        finally:
            store.stop()


main()
