# SPDX-License-Identifier: GPL-2.0-only
"""perfproof ubsan: build a C file with UBSan, run it in a guest, and explain its reports."""

import signal
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.build.sanitized import compile_file, compiler_for, link_with_runtime, sysroot_of
from harness.core.errors import InputError
from harness.core.progress import say
from harness.core.store import Store
from harness.core.textfile import read_bytes
from harness.guest import WORKING_FOLDER
from harness.guest.boot import boot_spec
from harness.guest.user_files import files_for_guest
from harness.inputs.choice import KernelChoice
from harness.inputs.packages import ensure_packages
from harness.inputs.request import RunRequest
from harness.inputs.targets import Abi, Target, load_abi, load_target, target_names
from harness.report.terminal import printable
from harness.services.sources import build_request
from harness.services.streams import piped_input, writer
from harness.ubsan.host import Outcome, boot_with_mailbox
from harness.ubsan.image import Image


@dataclass(frozen=True)
class Subject:
    source: Path
    compiler: str
    flags: Sequence[str]
    pie: bool


def target_for(abi: Abi) -> Target:
    for target in map(load_target, target_names()):
        if abi in target.abis:
            return target
    raise InputError(f"no target runs {abi.name} programs")


def run_with_ubsan(
    abi_name: str, subject: Subject, arguments: Sequence[str], choice: KernelChoice, timeout: float
) -> int:
    abi = load_abi(abi_name)
    target = target_for(abi)
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
        program = _build(abi, subject, Path(folder))
        files = files_for_guest(target, [program], sysroot_of(abi) if subject.pie else None)
        request = RunRequest.from_environment(target.name, kernel=choice)
        spec = boot_spec(build_request(request), request=request)
        with boot_with_mailbox(spec, Path(folder, "console.log")) as host:
            host.expect(Image(program, abi))
            host.install(files)
            outcome = host.run(
                [f"./{program.name}", *arguments],
                cwd=WORKING_FOLDER,
                timeout=timeout,
                on_finding=lambda finding: say(printable(str(finding))),
                stdin=piped_input(),
                stdout=writer(1),
                stderr=writer(2),
            )
            host.machine.read_kernel_log()
    return _conclude(abi, outcome)


def _build(abi: Abi, subject: Subject, folder: Path) -> Path:
    read_bytes(subject.source)
    compiler = compiler_for(abi, subject.compiler)
    cross = () if abi.is_native else abi.packages
    ensure_packages(["gcc", "libc6-dev", *cross, *(["clang"] if compiler[0] == "clang" else [])])
    compiled, program = folder / "program.o", folder / "program"
    warnings = [
        compile_file(compiler, subject.source, subject.flags, compiled),
        link_with_runtime(Store(), abi, [compiled], program, pie=subject.pie),
    ]
    for text in filter(None, warnings):
        say(printable(text))
    return program


def _conclude(abi: Abi, outcome: Outcome) -> int:
    status = outcome.done.status
    # The guest's shell reports a signal as 128 plus its number.
    killer = next((number for number in signal.Signals if number == status - 128), None)
    ending = f"was killed by {killer.name}" if killer else f"exited with {status}"
    say(f"{abi.name}: {outcome.summary}; the program {ending}")
    return int(bool(killer) or not outcome.clean)
