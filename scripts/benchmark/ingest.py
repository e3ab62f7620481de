"""Usage over HTTP into PostgreSQL, beside psql's own copy of the same rows."""

import json
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

from timing import Bench, require

TABLE = """CREATE TABLE usage (id text PRIMARY KEY, start timestamptz, "end" timestamptz, sku text,
cost_center text, gpu_count integer, gpu_fraction numeric, class text, utilization numeric,
energy_kwh numeric, workload text, cluster text)"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def send(bench: Bench, url: str) -> float:
    """Times the one request, to a new server on a new database."""
    chargebook = [bench.binary, "--db", url]
    # This puts the book's rules in force, and loads none of its files.
    bench.chargebook("--db", url, "policy", "upgrade")
    token = bench.chargebook("--db", url, "token", "create").output["token"]
    serve = [*chargebook, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, env=bench.environment()) as server:
        try:
            events = (json.loads(line) for line in server.stderr or [])
            address = next(event["url"] for event in events if "url" in event)
            headers = {"Authorization": f"Bearer {token}"}
            started = time.perf_counter()
            body = (bench.folder / "usage.csv").read_bytes()
            request = urllib.request.Request(f"{address}/v1/tenants/bench/usage", body, headers)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                added = json.load(reply)["loaded"][0]["added"]
            seconds = time.perf_counter() - started
        finally:
            server.terminate()
    require(added == bench.records, "records taken in")
    return seconds


def over_http(bench: Bench) -> None:
    command = [str(Path(__file__).resolve().parent.parent / "postgres"), str(free_port())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        lines = iter(it.stdout or [])
        server, programs = next(lines).strip(), next(lines).strip()

        def psql(database: str, *statements: str) -> str:
            options = [part for statement in statements for part in ("-c", statement)]
            command = [f"{programs}/psql", "-X", f"{server}/{database}", *options]
            return subprocess.check_output(command, cwd=bench.folder, text=True)

        def one_round() -> list[float]:
            psql("postgres", "CREATE DATABASE bench", "CHECKPOINT")
            ours = send(bench, f"{server}/bench")
            psql("bench", TABLE, "CHECKPOINT")
            started = time.perf_counter()
            copied = psql("bench", "\\copy usage FROM 'usage.csv' CSV HEADER")
            theirs = time.perf_counter() - started
            require(copied.split() == ["COPY", str(bench.records)], "rows copied")
            psql("postgres", "DROP DATABASE bench WITH (FORCE)")
            return [ours, theirs]

        ours, theirs = bench.medians(one_round)
    print(f"HTTP into PostgreSQL  {ours:.2f} s, {theirs / ours:.2f} times the rate of \\copy")
