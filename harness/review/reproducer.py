# SPDX-License-Identifier: GPL-2.0-only
"""The author's reproducer, run without a patch and with it."""

import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.errors import InputError
from harness.core.files import replace_file
from harness.core.ledger import claim, claim_anew
from harness.core.process import capture, side_by_side
from harness.core.progress import step
from harness.core.text import plain
from harness.core.textfile import read_text
from harness.explore.outcome import Failure
from harness.inputs.request import RunRequest
from harness.review.difference import Effect
from harness.vm.boot import boot_spec
from harness.vm.kernel_log import CommandTimedOut, KernelFault
from harness.vm.machine import WORKING_FOLDER, VirtualMachine
from harness.vm.qemu import BootSpec
from harness.vm.snapshot import with_snapshot

FILES = ("compiler.log", "with*.txt", "console-with*.log")
_HEADER = "linux/perf_event.h"
# Many loop until the kernel crashes.
_SECONDS = 15
_SIGHTINGS, _MOST_RUNS = 4, 8
_MOST_OUTPUT = 1 << 16


@dataclass(frozen=True)
class Ending:
    """Of one run."""

    words: str
    is_fault: bool = False
    output: str = ""

    @property
    def is_clean(self) -> bool:
        return self.words == "exit status 0"

    @property
    def kind(self) -> str:
        """Spoilt memory faults anywhere."""
        return "fault" if self.is_fault else self.words


@dataclass(frozen=True)
class Reproduced:
    name: str
    # None if it is no verdict on the patch.
    effect: Effect | None
    words: str


def read_reproducer(path: Path) -> str:
    if "\0" in (source := read_text(path)) or not source.strip():
        raise InputError(f"--reproducer: {path} is not a C source")
    return source


def reproduce(
    path: Path,
    source: str,
    request: RunRequest,
    kernels: Sequence[tuple[str, Artifacts, Artifacts]],
    out: Path,
) -> Reproduced:
    """KERNELS has each build's name, and that build without and with the patch."""
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder, step("run the reproducer", 1):
        program, alike = Path(folder, "reproducer"), []
        if error := _compile(path, source, kernels[0][2], program, out):
            return Reproduced(path.name, None, f"does not compile: {error}")
        for kind, *sides in kernels:
            specs = [with_snapshot(boot_spec(side, request.cpu, request=request)) for side in sides]
            effect, words = _compare(program, specs, out)
            if effect:
                return Reproduced(path.name, effect, f"{words}, on the {kind} build")
            alike.append(words)
    return Reproduced(path.name, None, alike[-1])


def _compile(path: Path, source: str, built: Artifacts, program: Path, out: Path) -> str:
    """Its first error, if any. The host's header may be older than the kernel's."""
    (header := program.parent / _HEADER).parent.mkdir()
    header.write_bytes(built.tree.read(f"include/uapi/{_HEADER}") or b"")
    (copy := program.with_suffix(".c")).write_text(source, encoding="utf-8")
    includes = "-I", ".", "-iquote", os.path.abspath(path.parent)
    argv = [f"{built.target.abi.prefix}gcc", "-static", "-pthread", *includes, copy.name]
    done = capture([*argv, "-o", program, "-lm"], cwd=program.parent, check=False)
    if not done.returncode:
        return ""
    replace_file(claim(out / "compiler.log"), done.stderr)
    said = done.stderr.decode(errors="replace").replace(f"{program.parent}/", "").splitlines()
    errors = (line for line in said if "error: " in line or "undefined reference" in line)
    return next(errors, "see compiler.log").replace(copy.name, path.name).rpartition("/")[2]


def _compare(program: Path, specs: Sequence[BootSpec], out: Path) -> tuple[Effect | None, str]:
    """A difference counts once it has shown a few times, and never the other way round."""
    before, after = runs = list[Ending](), list[Ending]()

    def run(endings: list[Ending], spec: BootSpec, name: str) -> None:
        endings.append(ending := _run(program, spec, claim_anew(out / f"console-{name}.log")))
        replace_file(claim(out / f"{name}.txt"), plain(f"{ending.output}\n{ending.words}\n"))

    while len(before) < _MOST_RUNS:
        side_by_side(*map(partial, [run, run], runs, specs, ["without", "with"]))
        only = [_only_in(before, after), _only_in(after, before)]
        if not any(only) and len(before) > 1:
            break
        if not any(only) and before[0].output == after[0].output:
            break
        if any(len(some) >= _SIGHTINGS for some in only):
            gone, new = (some if len(some) >= _SIGHTINGS else [] for some in only)
            return _effect(gone, new), _both(before, after)
    outputs = [{ending.output for ending in side} for side in runs]
    if len(before) > 1 and [*map(len, outputs)] == [1, 1] and outputs[0] != outputs[1]:
        return Effect.CHANGES, f"prints other text with it, and gives {_told(after)} on both"
    if any(only):
        return None, f"is unsteady: it {_both(before, after)}"
    return None, f"behaves alike on both kernels: {after[-1].words}"


def _only_in(endings: Sequence[Ending], others: Sequence[Ending]) -> list[Ending]:
    return [ending for ending in endings if ending.kind not in {other.kind for other in others}]


def _effect(gone: Sequence[Ending], new: Sequence[Ending]) -> Effect:
    """Authors differ in what an exit status means, so only a fault is held against a patch."""
    if any(ending.is_fault for ending in new):
        return Effect.BRINGS
    is_ended = any(ending.is_fault for ending in gone) or all(ending.is_clean for ending in new)
    return Effect.ENDS if gone and is_ended else Effect.CHANGES


def _both(before: Sequence[Ending], after: Sequence[Ending]) -> str:
    return f"gives {_told(before)} without the patch, and {_told(after)} with it"


def _told(endings: Sequence[Ending]) -> str:
    counts = Counter(ending.kind for ending in endings)
    words = {ending.kind: ending.words for ending in endings}
    return " or ".join(f"{words[kind]} ({n} of {len(endings)} runs)" for kind, n in counts.items())


def _run(program: Path, spec: BootSpec, console: Path) -> Ending:
    output = bytearray()

    def keep(data: bytes) -> None:
        output.extend(data[: _MOST_OUTPUT - len(output)])

    with VirtualMachine(spec, console) as machine:
        try:
            with machine.connection() as ssh:
                ssh.put({f"{WORKING_FOLDER}/{program.name}": program}, 600)
                argv, seconds = [f"./{program.name}"], _SECONDS * spec.patience**0.5
                done = ssh.run(argv, cwd=WORKING_FOLDER, timeout=seconds, stdout=keep, stderr=keep)
            machine.read_kernel_log()
            ending = Ending(f"exit status {done.status}")
        except CommandTimedOut:
            ending = Ending(f"no end within {seconds:.0f} s")
        except KernelFault as fault:
            ending = Ending(f'"{Failure(fault.summary).headline}"', is_fault=True)
    return replace(ending, output=output.decode(errors="replace"))
