"""Matches each rebuilt request with the recorded call, and reads the recorded response."""

from dataclasses import dataclass
from typing import NamedTuple

from .arithmetic import LARGEST, ONE
from .encoding import hash_of, require
from .messages import Request, Response
from .month import Blobs
from .run import Call, CallId
from .steps import Step

APPLIED, SKIPPED, UNRATED = 1, 2, 3


class Charge(NamedTuple):
    quantity: int
    amount: int
    sku: str


@dataclass
class Verdict:
    rule: int
    on: str
    input: int
    is_unrated: bool
    reason: str
    charges: list[Charge]


class Answer(NamedTuple):
    verdicts: list[Verdict]
    taken: list[int]


def charges_of(step: Step, response: Response) -> list[Charge]:
    quantities, rates, amounts = (
        response.numbers(f"charge.{name}") for name in ("quantity", "rate", "amount")
    )
    skus = response.numbers("charge.sku") or [-1] * len(amounts)
    charges = []
    for quantity, rate, amount, sku in zip(quantities, rates, amounts, skus, strict=True):
        require(max(map(abs, (quantity, rate, amount))) <= LARGEST, "a charge is past 10^15")
        slack = abs(quantity) + abs(rate) + ONE
        require(abs(quantity * rate - amount * ONE) <= slack, "an amount is not quantity x rate")
        require(step.stage != "allocate" or amount >= 0, "a weight is negative")
        charges.append(Charge(quantity, amount, "" if sku == -1 else step.skus[sku]))
    return charges


def verdicts_of(step: Step, response: Response, inputs: dict[str, int]) -> list[Verdict]:
    asked = [
        (number, rule.on, row)
        for number, rule in enumerate(step.rules)
        for row in range(inputs[rule.on])
    ]
    columns = [response.numbers(f"verdict.{name}") for name in ("outcome", "reason", "charges")]
    require(all(len(column) == len(asked) for column in columns), "verdicts are missing")
    charges = charges_of(step, response)
    require(sum(columns[2]) == len(charges), "the charges are not those of the verdicts")
    remaining = iter(charges)
    verdicts = []
    for (rule, on, row), outcome, reason, count in zip(asked, *columns, strict=True):
        require(outcome in ((APPLIED,) if count else (SKIPPED, UNRATED)), "an outcome is invalid")
        own = [next(remaining) for _ in range(count)]
        verdicts.append(Verdict(rule, on, row, outcome == UNRATED, step.reasons[reason], own))
    return verdicts


class Calls:
    def __init__(self, recorded: list[Call], blobs: Blobs) -> None:
        self.recorded = {call.id: call for call in recorded}
        self.blobs = blobs
        self.made: list[Call] = []
        self.requests: dict[CallId, bytes] = {}

    def ask(
        self, step: Step, day: int, part: int, request: Request, inputs: dict[str, int]
    ) -> Answer:
        """`inputs` has the number of inputs for each thing that a rule can be on."""
        call_id = CallId(day, step.number, part)
        what = f"the call of step {step.book.name} on day {day}, part {part}"
        require(call_id in self.recorded, f"{what} is not recorded")
        recorded = self.recorded[call_id]
        self.requests[call_id] = request.encode()
        request_hash = hash_of(self.requests[call_id])
        require(request_hash == recorded.request, f"{what} has another request")
        response = Response(self.blobs(recorded.response))
        verdicts = verdicts_of(step, response, inputs)
        self.made.append(Call(call_id, request_hash, recorded.response, len(verdicts)))
        return Answer(verdicts, response.numbers("bucket.taken") or [0] * inputs.get("bucket", 0))
