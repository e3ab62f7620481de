"""One tenant does each thing that could take the service down, and 50 others must not notice."""

import gzip
import hashlib
import json
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import CAP_MIB, TAKEOVER_SECONDS, Cluster, wait_until
from neighbours import Neighbours
from tenant import COLUMNS, Failure, Tenant, fetch, require, require_bills

MOST_SLOWDOWN = 3


def usage_file(rows: Iterable[str]) -> bytes:
    return gzip.compress((COLUMNS + "".join(rows)).encode(), compresslevel=1)


def team(number: int) -> str:
    return "b" if number % 4 == 0 else "a"


def one_line_each(month: str, count: int) -> bytes:
    """Each record is an hour of a job of its own."""
    days = (f"{month}-{number % 28 + 1:02}" for number in range(count))
    return usage_file(
        f"{month}-{n},{day}T10:00Z,{day}T11:00Z,H100,{team(n)},1,job-{n}\n"
        for n, day in enumerate(days)
    )


class Trials:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        cluster.command("migrate")
        _, self.first = cluster.start_server("server-1")
        pooled = cluster.start_pgbouncer("transaction")
        self.second_process, self.second = cluster.start_server("server-2", CHARGEBOOK_DB=pooled)
        cluster.start_worker("worker-1", CHARGEBOOK_DB=pooled)
        cluster.start_worker("worker-2", CHARGEBOOK_DB=cluster.start_pgbouncer("session"))
        self.neighbours = Neighbours(cluster, [self.first, self.second])
        self.hog = Tenant(cluster, self.first, "hog")
        # Made beforehand, so that making them does not slow the reads that are timed.
        self.day_long = usage_file(
            f"day-{n},2026-01-05,2026-01-06,H100,{team(n)},1,\n" for n in range(500_000)
        )
        self.many_lines = one_line_each("2026-02", 200_000)
        self.too_many_lines = one_line_each("2026-03", 4_000_000)
        self.cut_off = one_line_each("2026-04", 400_000)

    def busy_day(self) -> None:
        self.hog.call(self.first, "/usage", self.day_long)
        require_bills(self.hog.result(self.first, "/periods/2026-01/close"), 18_000_000, 6_000_000)

    def long_statement(self) -> None:
        self.hog.call(self.second, "/usage", self.many_lines)
        job = self.hog.ended_job(self.second, "/periods/2026-02/run")
        require(job["state"] == "done", f"the run of 200,000 lines ended as {job}")

        def read(_: int) -> bytes:
            return hashlib.sha256(self.hog.send(self.first, "/periods/2026-02/statement")).digest()

        with ThreadPoolExecutor(8) as readers:
            require(len(set(readers.map(read, range(8)))) == 1, "the eight statements differ")

    def pages(self) -> None:
        lines, path = [], "/periods/2026-02/lines?limit=1000"
        page = self.hog.call(self.second, path)
        while True:
            lines += [{key: it[key] for key in ("cost_center", "amount")} for it in page["items"]]
            if not page["next"]:
                break
            page = self.hog.call(self.second, f"{path}&cursor={page['next']}")
        require_bills({"lines": lines}, 300_000, 100_000)

    def past_its_memory(self) -> None:
        self.hog.call(self.first, "/usage", self.too_many_lines)
        job = self.hog.ended_job(self.first, "/periods/2026-03/run")
        failed_once = (job["state"], job["attempts"]) == ("failed", 1)
        require(failed_once and "of memory" in json.dumps(job["errors"]), f"it ended as {job}")

    def unfit_replicas(self) -> None:
        nowhere = str(self.cluster.folder / "nowhere")
        for setting, cause in [("CHARGEBOOK_KEYS", b"key"), ("TMPDIR", b"TMPDIR")]:
            replica, url = self.cluster.start_server(f"without-{setting}", **{setting: nowhere})
            status, reply = fetch(f"{url}/readyz")
            require(status == 503 and cause in reply, f"without {setting} it says {reply!r}")
            replica.end()
            self.cluster.processes.remove(replica)

    def stopped_replica(self) -> None:
        self.neighbours.servers = [self.first]
        time.sleep(0.5)
        with ThreadPoolExecutor(1) as sender:
            url = f"{self.second}/v1/tenants/hog/usage"
            upload = sender.submit(fetch, url, self.hog.token, self.cut_off)
            wait_until("the upload to be written", self.cluster.has_writer, 60)
            self.second_process.child.send_signal(signal.SIGSTOP)
            try:
                started = time.monotonic()
                self.hog.call(self.first, "/periods/2026-01/statement")
                row = "after,2026-05-05,2026-05-06,H100,a,1,\n"
                self.hog.call(self.first, "/usage", (COLUMNS + row).encode())
                waited = time.monotonic() - started
                require(waited < 3 * TAKEOVER_SECONDS, f"the write waited for {waited:.0f} s")
            finally:
                self.second_process.child.send_signal(signal.SIGCONT)
            upload.result()
        self.hog.call(self.first, "/usage", self.cut_off)
        self.neighbours.servers = [self.first, self.second]

    def small_month(self) -> None:
        require_bills(self.hog.result(self.second, "/periods/2026-05/run"), 48, 0)

    def all(self) -> dict[str, Callable[[], None]]:
        return {
            "500,000 day-long records in one day": self.busy_day,
            "200,000 lines, and eight reads at once": self.long_statement,
            "The same, a page at a time": self.pages,
            "A run past the tenant's memory": self.past_its_memory,
            "Replicas without keys or TMPDIR": self.unfit_replicas,
            "A replica stopped in an upload": self.stopped_replica,
            "A small month on the workers": self.small_month,
        }


def check(cluster: Cluster) -> None:
    trials = Trials(cluster)
    neighbours = trials.neighbours
    idle = neighbours.idle_read_seconds()
    print(f"An idle read takes {idle * 1000:.1f} ms.")
    all_times: list[float] = []
    for name, trial in trials.all().items():
        started = time.monotonic()
        times = neighbours.read_times_during(trial)
        ratio = statistics.median(times) / idle
        all_times += times
        seconds = time.monotonic() - started
        print(
            f"{name}: {seconds:.1f} s. The others' median read: {ratio:.2f} times idle.", flush=True
        )
    require(not neighbours.errors, f"the others saw errors: {neighbours.errors[:5]}")
    neighbours.close_and_verify()
    trials.hog.result(trials.first, "/verify")
    for process in cluster.processes:
        require(process.child.poll() is None, f"{process.name} has ended")
    ratio = statistics.median(all_times) / idle
    print(f"Over all {len(all_times)} reads, the median is {ratio:.2f} times idle.")
    require(ratio <= MOST_SLOWDOWN, "the others' reads were too slow")
    print("The others saw no error, and every bill is exact.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(sys.argv[1]).resolve(), Path(folder))
        try:
            check(cluster)
        except Failure as failure:
            sys.exit(f"error: {failure}")
        finally:
            peaks = (f"{it.name} {it.peak_mib}" for it in cluster.processes)
            print(f"Peak MiB, of {CAP_MIB}:", ", ".join(peaks))
            cluster.end()


if __name__ == "__main__":
    main()
