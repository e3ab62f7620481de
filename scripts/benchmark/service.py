"""Starts PostgreSQL, servers and workers for a benchmark, and calls the API."""

import http.client
import json
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timing import Bench, require


@dataclass
class Postgres:
    server: str
    programs: str
    folder: Path

    def url(self, database: str) -> str:
        return f"{self.server}/{database}"

    def psql(self, database: str, *statements: str) -> str:
        options = [part for statement in statements for part in ("-c", statement)]
        command = [f"{self.programs}/psql", "-X", self.url(database), *options]
        return subprocess.check_output(command, cwd=self.folder, text=True)


@contextmanager
def postgres(bench: Bench) -> Iterator[Postgres]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [str(Path(__file__).resolve().parent.parent / "postgres"), str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        lines = iter(it.stdout or [])
        yield Postgres(next(lines).strip(), next(lines).strip(), bench.folder)


@contextmanager
def process(bench: Bench, ready: str, *arguments: str) -> Iterator[str]:
    """Runs `serve` or `worker`, and gives the field `ready` of the first event that has it."""
    command, environment = [bench.binary, *arguments], bench.environment()
    with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=bench.folder, env=environment) as it:
        log = iter(it.stderr or [])
        # A log that nobody reads would fill its pipe.
        reader = threading.Thread(target=deque, args=(log, 0))
        try:
            found = next(event[ready] for event in map(json.loads, log) if ready in event)
            reader.start()
            yield found
        finally:
            it.terminate()
            if reader.is_alive():
                reader.join()


@dataclass
class Api:
    connection: http.client.HTTPConnection
    token: str

    def call(self, path: str, body: bytes | None = None) -> Any:
        method = "GET" if body is None else "POST"
        headers = {"Authorization": f"Bearer {self.token}"}
        self.connection.request(method, f"/v1/tenants/bench{path}", body, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        require(reply.status < 300, f"{path} gave {text!r}")
        return json.loads(text)

    def ended_job(self, path: str) -> int:
        job = self.call(path, b"{}")
        while job["state"] in ("queued", "running"):
            time.sleep(0.02)
            job = self.call(f"/jobs/{job['id']}")
        return int(job["id"])


@contextmanager
def serving(bench: Bench, database: str, *options: str) -> Iterator[Api]:
    token = bench.chargebook("--db", database, "token", "create").output["token"]
    serve = ["--db", database, "serve", "--listen", "127.0.0.1:0", *options]
    with process(bench, "url", *serve, "--requests-per-minute", "1000000") as url:
        with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
            yield Api(connection, token)
