"""Globs, and the `match` of a step or an owner rule."""

import re
from functools import cache

from .arithmetic import key
from .rules import Condition
from .usage import Record

STEP_FIELDS = ("cluster", "sku", "class")
OWNER_FIELDS = (*STEP_FIELDS, "workload", "node")


def set_pattern(members: str) -> str:
    is_negated = members.startswith(("!", "^"))
    ranges = re.findall(r"(.)(?:-(.))?", members[is_negated:], re.DOTALL)
    spans = [(low, high or low) for low, high in ranges]
    listed = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in spans if low <= high)
    if not listed:
        return "." if is_negated else "(?!)"
    return f"[^{listed}]" if is_negated else f"[{listed}]"


@cache
def glob_pattern(glob: str) -> re.Pattern[str]:
    pattern = ""
    for token in re.findall(r"\[[^]]*]|.", glob, re.DOTALL):
        if token.startswith("["):
            pattern += set_pattern(token[1:-1])
        else:
            pattern += {"*": ".*", "?": "."}.get(token, re.escape(token))
    return re.compile(pattern, re.DOTALL)


def holds(condition: Condition, value: str) -> bool:
    globs = condition.globs
    if key(condition.field) in ("sku", "class"):
        globs = tuple(map(key, globs))
    if not value:
        return "" in globs
    return any(glob_pattern(glob).fullmatch(value) for glob in globs)


def step_value(field: str, record: Record) -> str:
    if field in STEP_FIELDS:
        return record.texts[field]
    return record.labels.get(field.removeprefix("label."), "")


def owner_value(field: str, record: Record) -> str:
    label = record.labels.get(field.removeprefix("label."), "")
    return label or (record.texts[field] if field in OWNER_FIELDS else "")


def passes_step(conditions: list[Condition], record: Record) -> bool:
    return all(holds(each, step_value(key(each.field), record)) for each in conditions)


def passes_owner(conditions: list[Condition], record: Record) -> bool:
    return all(holds(each, owner_value(key(each.field), record)) for each in conditions)


def match_name(conditions: list[Condition]) -> str:
    return "".join("\0".join([key(each.field), *each.globs]) + "\0\0" for each in conditions)
