"""The console's pages, as `chargebook serve` gives them on this machine."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import urlencode

from book import PERIOD
from lines import write_month
from service import Api, serving
from timing import Bench, require, totals

MONTH = f"/months/{PERIOD}"
TEAM = "team-007"


@dataclass
class Browser:
    api: Api
    cookies: dict[str, str] = field(default_factory=dict)

    def send(self, path: str, status: int, form: dict[str, str] | None = None) -> str:
        headers = {"Cookie": "; ".join(map("=".join, self.cookies.items()))}
        if form:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        body = urlencode(form) if form else None
        self.api.connection.request("POST" if form else "GET", path, body, headers)
        reply = self.api.connection.getresponse()
        text = reply.read().decode()
        require(reply.status == status, f"{path} gave the status {reply.status}")
        for cookie in reply.headers.get_all("Set-Cookie", []):
            name, value = cookie.split(";")[0].split("=", 1)
            self.cookies[name] = value
        return text

    def sign_in(self) -> None:
        (csrf,) = re.findall(r'name="csrf" value="(\w+)"', self.send("/sign-in", 200))
        self.send("/sign-in", 303, {"csrf": csrf, "token": self.api.token})

    def page(self, path: str, shows: str) -> None:
        require(shows in self.send(f"/t/bench{path}", 200), f"{path} does not show {shows}")


@contextmanager
def browsing(bench: Bench) -> Iterator[Browser]:
    with serving(bench, f"sqlite:{bench.folder / '.chargebook' / 'store.db'}") as api:
        browser = Browser(api)
        browser.sign_in()
        yield browser


def seconds_of(work: Callable[[], Any]) -> list[float]:
    started = time.perf_counter()
    work()
    return [time.perf_counter() - started]


def time_pages(bench: Bench, browser: Browser, pages: dict[str, tuple[str, str]]) -> None:
    """Each page has its address, and some text that it must show."""
    for name, (path, shows) in pages.items():
        visit = partial(seconds_of, partial(browser.page, path, shows))
        (first,), (later,) = visit(), bench.medians(visit)
        print(f"  {name:28} {later * 1000:,.0f} ms, and at first {first * 1000:,.0f} ms")


def main_pages(bench: Bench) -> None:
    draft = bench.afresh()
    bills = totals(draft.output["lines"])
    total, own = f"{sum(bills.values()):,}", f"{bills[TEAM]:,}"
    line = next(line for line in draft.output["lines"] if line["cost_center"] == TEAM)
    pages = {
        "Month": (MONTH, total),
        "All teams": (f"{MONTH}/team", total),
        "One team": (f"{MONTH}/team?name={TEAM}", own),
        "One line": (f"{MONTH}/lines/{line['id']}", f"{Decimal(line['amount']):,}"),
        "Explore": (f"/explore?range={PERIOD}", total),
        "Efficiency": (f"/plan/efficiency?period={PERIOD}", "Efficiency"),
        "Rules": ("/rules", "Rules"),
        "Audit": ("/audit", "usage.csv"),
    }
    print(f"The console's pages   of a draft that took {draft.seconds:.2f} s")
    with browsing(bench) as browser:
        time_pages(bench, browser, pages)


def long_statement(bench: Bench) -> None:
    month = write_month(bench, 2 * bench.records, steps=8)
    bench = month.bench
    # This puts the book's rules in force, so that the draft can be the service's job.
    bench.chargebook("policy", "upgrade")
    bench.chargebook("ingest", "usage.csv")
    total, own = (f"{Decimal(it).scaleb(-2):,}" for it in (month.bills.total(), month.bills[TEAM]))
    last = -(-month.lines // 50)
    pages = {
        "Month": (MONTH, total),
        "All teams, the first page": (f"{MONTH}/team", total),
        "All teams, the last page": (f"{MONTH}/team?lines={last}", f"to {month.lines:,} of"),
        "One team": (f"{MONTH}/team?name={TEAM}", own),
    }
    with browsing(bench) as browser:
        api = browser.api
        (job,) = seconds_of(lambda: api.ended_job(f"/periods/{PERIOD}/run"))
        print(f"The same              of {month.lines:,} lines, whose job took {job:.1f} s")
        time_pages(bench, browser, pages)
        path = f"/periods/{PERIOD}/lines?limit=1000"
        (first,) = seconds_of(lambda: api.call(path))
        (again,) = bench.medians(lambda: seconds_of(lambda: api.call(path)))
        later = f"{path}&cursor={api.call(path)['next']}"
        (second,) = bench.medians(lambda: seconds_of(lambda: api.call(later)))
        times = ", ".join(f"{seconds * 1000:,.0f} ms" for seconds in (first, again, second))
        print(f"  The API's first 1,000 lines, the same again, and the next: {times}")
        lines = api.call(f"/periods/{PERIOD}/lines?cost_center={TEAM}")["lines"]
        require(totals(lines) == {TEAM: Decimal(month.bills[TEAM]).scaleb(-2)}, "a team's lines")
    shutil.rmtree(bench.folder)


def console_pages(bench: Bench) -> None:
    main_pages(bench)
    long_statement(bench)
