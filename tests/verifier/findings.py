"""Findings, and the blockers that they add up to."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from .arithmetic import LARGEST
from .encoding import hash_of, text, uint
from .run import Blocker

NO_STEP = -1
SHOWN = 50


class Finding(NamedTuple):
    kind: str
    step: int
    reason: str
    subject: str


# Each finding's size so far.
Findings = Counter[Finding]


def blocker(kind: str, subject: str, size: int) -> Blocker:
    return Blocker(kind, subject, min(abs(size), LARGEST))


def encode(finding: Finding) -> bytes:
    step = uint(0) if finding.step == NO_STEP else uint(1) + uint(finding.step)
    return text(finding.kind) + step + text(finding.reason) + text(finding.subject)


def blockers_of(findings: Findings) -> list[Blocker]:
    blockers = []
    for kind, group in groupby(sorted(findings), lambda finding: finding.kind):
        of_kind = list(group)
        blockers += [blocker(kind, each.subject, findings[each]) for each in of_kind[:SHOWN]]
        if rest := of_kind[SHOWN:]:
            subject = "others " + hash_of(b"".join(map(encode, rest)))[:16]
            blockers.append(blocker(kind, subject, sum(findings[each] for each in rest)))
    return blockers
