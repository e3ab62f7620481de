"""A run that is left to two worker processes of one thread each, beside one such worker."""

import shutil
import subprocess
import time
from contextlib import ExitStack

import book
from service import Postgres, postgres, process, serving
from sizes import multiplied
from timing import Bench, require


def timed_run(bench: Bench, server: Postgres, workers: int) -> tuple[float, str]:
    """From the request until its job has ended, in a database that has no day computed."""
    server.psql("postgres", "CREATE DATABASE copy TEMPLATE loaded", "CHECKPOINT")
    url = server.url("copy")
    with serving(bench, url, "--delegate", "true") as api, ExitStack() as running:
        for _ in range(workers):
            worker = ["--db", url, "--threads", "1", "worker"]
            running.enter_context(process(bench, "threads", *worker))
        # An empty month has each process load its modules, as one that is in service has.
        api.ended_job("/periods/2026-06/run")
        started = time.perf_counter()
        job = api.ended_job(f"/periods/{book.PERIOD}/run")
        seconds = time.perf_counter() - started
        digest = api.call(f"/jobs/{job}/result")["digest"]
    server.psql("postgres", "DROP DATABASE copy WITH (FORCE)")
    return seconds, digest


def compare(bench: Bench) -> None:
    expected = bench.afresh().output["digest"]
    with postgres(bench) as server:
        server.psql("postgres", "CREATE DATABASE loaded")
        # A draft of another month loads the book and its files. That month has blockers.
        load = [bench.binary, "--db", server.url("loaded"), "run", "2026-05"]
        subprocess.run(load, cwd=bench.folder, env=bench.environment(), capture_output=True)

        def one_round() -> list[float]:
            runs = [timed_run(bench, server, workers) for workers in (1, 2)]
            require(all(digest == expected for _, digest in runs), "the workers' digests")
            return [seconds for seconds, _ in runs]

        one, two = bench.medians(one_round)
    print(f"  {bench.records:,} records: {two:.2f} s, {one / two:.2f} times the speed of one")


def two_workers(bench: Bench) -> None:
    print("Two workers:")
    compare(bench)
    large = multiplied(bench, 10)
    compare(large)
    shutil.rmtree(large.folder)
