# SPDX-License-Identifier: GPL-2.0-only
"""Running a recipe's commands: a log, progress, and a short account of a failure."""

import contextlib
import re
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import HostError, PerfproofError
from harness.core.process import Argv, command_line, cores, raise_if_cancelled, spawn
from harness.core.progress import Advance, step
from harness.core.store import Store

_DIAGNOSTIC = re.compile(
    r"\berror\b:|\bError:|\bERROR:|undefined reference|multiple definition|syntax error"
    r"|No rule to make|not found$"
)
_HOST_TROUBLE = re.compile(
    r"No space left on device|Disk quota exceeded|Killed signal|Cannot allocate memory"
    r"|compiler is too old|memory exhausted|Error 127$|\] (Killed|Terminated)$"
    r"|is not an object|file format not recognized|file truncated|[Mm]alformed archive",
    re.M,
)
# If we are killed, only our own child is told. This one passes it on to every compiler below.
_WHOLE_GROUP = ("timeout", "--kill-after=5", "0")


@dataclass
class Runner:
    title: str
    log: Path
    advance: Advance
    blame: type[PerfproofError]

    def run(self, argv: Argv, cwd: Path, env: Mapping[str, str] | None = None) -> str:
        """Run one command and return its output."""
        lines = []
        with (
            self.log.open("ab", buffering=0) as log,
            spawn(
                [*_WHOLE_GROUP, *argv],
                cwd=cwd,
                env=env,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            assert process.stdout
            log.write(f"$ cd {cwd} && {command_line(argv)}\n".encode(errors="replace"))
            for line in process.stdout:
                log.write(line)
                lines.append(line)
                self.advance(1)
            status = process.wait()
        output = b"".join(lines).decode(errors="replace")
        if status:
            raise_if_cancelled()
            trouble = _HOST_TROUBLE.search(output)
            blame = HostError if trouble or status < 0 else self.blame
            cause = first_diagnostic(output, _HOST_TROUBLE if trouble else _DIAGNOSTIC)
            raise blame(f"{self.title} failed:\n{cause}\nThe whole log is in {self.log}")
        return output

    def make(self, arguments: Argv, cwd: Path, env: Mapping[str, str] | None = None) -> str:
        return self.run(["make", f"-j{cores()}", *arguments], cwd, env)


def first_diagnostic(output: str, pattern: re.Pattern[str] = _DIAGNOSTIC) -> str:
    """The first error with the source lines that the compiler quotes, or else the last lines."""
    lines = output.splitlines()
    for number, line in enumerate(lines):
        if pattern.search(line):
            # That line only says that the linker failed. Why is just above it.
            if line.startswith("collect2: "):
                return "\n".join(lines[max(0, number - 2) : number + 1])
            quoted = [
                text for text in lines[number + 1 : number + 3] if re.match(r"\s*\d* \|", text)
            ]
            return "\n".join([line, *quoted])
    return "\n".join(lines[-10:])


@contextlib.contextmanager
def recipe(
    store: Store, entry: Path, title: str, lines: int, blame: type[PerfproofError] = HostError
) -> Iterator[Runner]:
    """The making of ENTRY. LINES is about how many its commands print, for the estimate."""
    log = store.log_path(entry)
    log.unlink(missing_ok=True)
    with step(title, lines) as advance:
        yield Runner(title, log, advance, blame)
