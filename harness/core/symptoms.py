# SPDX-License-Identifier: GPL-2.0-only
"""What a failure's message says is wrong, apart from the addresses and counts of one run."""

import re
from collections.abc import Iterable

# Starts a line about samples that are wrong in another way than the first one.
FURTHER = "In other samples: "
# Starts a line about a known bug that a later assertion met.
LATER = "Later in the check: "
# Starts the list of a sample's further wrong registers.
ALSO_WRONG = " (also wrong: "
ANY_NUMBER = "#"

_ADDRESS = r"0x[0-9a-f]+(?: [^\s,]+\+0x[0-9a-f]+(?: in [^\s,]+)?)?"
# Which branch of a loop a sample meets is chance, as its address is.
_BRANCH = rf"\w+ (?:{_ADDRESS} -> {_ADDRESS}|\S*0x[0-9a-f]+ -> \S*0x[0-9a-f]+)"
_RECORDING = r"/[^\n]*perf\.data"
_FIGURE = r"[0-9a-f]{8,16}|-?\d+(?:[.,]\d+)*"
NUMBER = rf"(?<!\w)(?:{_BRANCH}|{_RECORDING}|{_ADDRESS}(?: or {_ADDRESS})*|{_FIGURE})(?!\w)"
_BOUNDS = re.compile(r"expected (?:at least (?:#|\d+)|(?:#|\d+) to (?:#|\d+)|#)")


def symptom_lines(message: str) -> list[str]:
    """The first sentence, and each further way in which samples are wrong."""
    first, *rest = message.strip().splitlines() or [""]
    further = [line.partition(": ")[2] for line in rest if line.startswith((FURTHER, LATER))]
    for line in filter(str.strip, rest):
        # A command's complaint follows its colon. The last lines of a console are chance.
        if not first.endswith(":") or first.endswith("ends with:"):
            break
        first += f" {line.strip()}"
    return [first, *further]


def without_numbers(line: str) -> str:
    """A register's name, such as x18, is no number."""
    return re.sub(NUMBER, ANY_NUMBER, line)


def symptoms(message: str) -> list[str]:
    return list(dict.fromkeys(map(without_numbers, symptom_lines(message))))


def is_symptom(symptom: str, line: str) -> bool:
    """Whether LINE is exactly SYMPTOM, in which each # stands for one number or address."""
    number = f"(?:{NUMBER}|{ANY_NUMBER})"
    # A stored symptom outlives a check's bounds.
    bounds = f"expected (?:at least {number}|{number}(?: to {number})?)"
    parts = (part.split(ANY_NUMBER) for part in _BOUNDS.split(symptom))
    pattern = bounds.join(number.join(map(re.escape, part)) for part in parts)
    return bool(re.fullmatch(pattern, line))


def further_symptoms(problems: Iterable[str]) -> str:
    """Lines to end a message with: one for each kind of problem after the first."""
    kinds: dict[str, str] = {}
    for problem in dict.fromkeys(text.partition("\n")[0] for text in problems):
        kinds.setdefault(without_numbers(problem), problem)
    return "".join(f"\n{FURTHER}{line}" for line in list(kinds.values())[1:])
