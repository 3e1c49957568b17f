# SPDX-License-Identifier: GPL-2.0-only
"""What a check sees of a booted machine."""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from binascii import hexlify
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.arch import Architecture, architecture
from harness.bugs.symptom import version_of
from harness.build.artifacts import Artifacts
from harness.checks.promises import Promises
from harness.core.elf import load_elf
from harness.core.errors import InputError, KernelLacks
from harness.core.ledger import claim_anew
from harness.core.symbols import SymbolTable
from harness.guest.raw_events import NO_VECTORS, XMM, event_attr
from harness.guest.recording import Recording, Request, kernel_answers_for_records, unpack_pieces
from harness.guest.relay import relayed
from harness.inputs.kconfig import Config, read_config
from harness.samples.perfdata import PerfData, read_perf_data
from harness.samples.registers import RegisterTable, load_register_table
from harness.samples.selection import Samples
from harness.samples.uapi import register_probe
from harness.vm.kernel_facts import symbols_of
from harness.vm.machine import VirtualMachine
from harness.vm.remote import RemoteMachine
from harness.vm.ssh import Completed, Input

_TIMEOUT = 120
_EVENTS = "/sys/kernel/tracing/events"
# What a shell or perf says of a command line that it cannot use. Which registers perf knows
# depends on the kernel, so an unknown one is the kernel's failure.
_MISUSE = re.compile(
    rb"^ Usage: perf |^perf: '.*' is not a perf-command|^event syntax error"
    rb"|^(Workload failed|Failed to collect .* workload):"
    rb" (No such file|Permission denied|Exec format)|: not found$",
    re.M,
)


class CommandFailed(AssertionError):
    """A command in the guest ended with a status other than 0."""


class CommandMisused(CommandFailed, InputError):
    """The command line itself is wrong, which says nothing about the kernel."""


def _failure(done: Completed) -> CommandFailed:
    is_misuse = _MISUSE.search(done.stderr) and b"Unknown register" not in done.stderr
    return (CommandMisused if is_misuse else CommandFailed)(str(done))


@dataclass
class Evidence:
    """What one check has recorded, and the folder that keeps its files."""

    folder: Path
    recordings: list[Recording] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    # The earlier checks' recordings that it has shared.
    shared: list[Path] = field(default_factory=list)
    # How many times longer than usual the workloads run.
    effort: int = 1
    # Why the check is on its second try, if it is.
    retry: str = ""
    # What was read straight from ring buffers.
    rings: list[Samples] = field(default_factory=list)
    # Samples that the judges of a scenario have seen.
    judged_elsewhere: int = 0
    # Closed before the kernel's log is read.
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def new_file(self, name: str) -> Path:
        path = self.folder / (f"{len(self.files) + 1}-{name}" if self.files else name)
        self.files.append(claim_anew(path))
        return path

    @property
    def samples_judged(self) -> int:
        in_rings = sum(len(samples.context.judged) for samples in self.rings)
        in_files = sum(recording.judged for recording in self.recordings)
        return in_rings + in_files + self.judged_elsewhere

    @property
    def samples_set_aside(self) -> Counter[str]:
        in_rings = sum((ring.context.set_aside(ring) for ring in self.rings), Counter[str]())
        return sum((recording.set_aside for recording in self.recordings), in_rings)

    @property
    def was_ignored(self) -> bool:
        """Samples were recorded, and the check did not so much as select one."""
        read = [run.samples for run in self.recordings] + [ring for ring in self.rings if ring]
        looked_at = (samples.context.selected | samples.context.counted for samples in read)
        return bool(read) and not (self.samples_judged or any(looked_at))


class Guest:
    """A booted machine, as the `guest` and `boot` fixtures give it."""

    def __init__(
        self, machine: VirtualMachine | RemoteMachine, artifacts: Artifacts, evidence: Evidence
    ) -> None:
        self.machine = machine
        self.artifacts = artifacts
        self.evidence = evidence
        self.folder = "/tmp"
        # A check that ends its own guest on purpose sets this, and the log is not read.
        self.abandoned = False
        # The ids of those that checks have looked up.
        self.tracepoints: dict[str, int] = {}
        self._programs = dict(artifacts.programs)
        self._recorded: dict[Request, tuple[Path, str]] = {}

    @functools.cached_property
    def registers(self) -> RegisterTable:
        """Which bit of a sample's mask is which register."""
        return load_register_table(self.artifacts.target.abi.registers)

    @functools.cached_property
    def config(self) -> Config:
        """The kernel's options, as in `{"CONFIG_SMP": "y"}`."""
        return read_config(self.artifacts.config)

    @functools.cached_property
    def periods(self) -> dict[str, int]:
        """The usual period of each of the target's events, on this machine's CPU."""
        cpu = self.machine.spec.cpu if isinstance(self.machine, VirtualMachine) else "default"
        return self.artifacts.target.periods(cpu)

    @functools.cached_property
    def architecture(self) -> Architecture:
        """The record in `harness/arch/` for this machine."""
        return architecture(self.registers.name)

    @functools.cached_property
    def promises(self) -> Promises:
        """What a sample of a `spin` workload must hold here."""
        promises = self.architecture.promises
        if not promises.has_nmi:
            return promises
        return replace(promises, entry_code=self.architecture.entry_code(self.kernel_symbols))

    @functools.cached_property
    def kernel_symbols(self) -> SymbolTable:
        """At their addresses in this boot, which KASLR may have moved."""
        symbols = symbols_of(self.artifacts)
        if not (self.artifacts.answers or self.config.get("CONFIG_RANDOMIZE_BASE") == "y"):
            return symbols
        self.require("KALLSYMS")
        # One line, since the whole list takes an emulated kernel some seconds.
        start = int(self.run("grep", "-m1", " _stext$", "/proc/kallsyms").text.split()[0], 16)
        if not start:
            raise InputError("/proc/kallsyms shows no addresses; set kernel.kptr_restrict below 2")
        return symbols.moved(start - symbols.named("_stext")[0].address)

    @functools.cached_property
    def has_simd_abi(self) -> bool:
        """Whether the kernel has Linux 7.4's register ABI, whatever the CPU can do with it."""
        # Only such a kernel gets as far as asking whether a software event can have vectors.
        return self.try_events([event_attr("cpu-clock", 1, user=1, vectors=XMM)]) == ["EOPNOTSUPP"]

    def is_before(self, release: str) -> bool:
        """Whether the kernel is older than that, as in "6.6", for a contract that has changed."""
        return version_of(self.artifacts.release) < version_of(release)

    def require(self, option: str) -> None:
        """Skip the check if the kernel was built without CONFIG_OPTION."""
        if self.config.get(f"CONFIG_{option}") != "y":
            raise KernelLacks(f"this kernel has no CONFIG_{option}")

    def run(
        self, *argv: str, check: bool = True, stdin: bytes = b"", timeout: float = _TIMEOUT
    ) -> Completed:
        """Run a command in `folder`. Unless CHECK is off, a status other than 0 fails the check."""
        __tracebackhide__ = True
        self._require_its_abi(*argv[:1])
        with self.machine.connection() as ssh:
            done = ssh.run(
                argv, cwd=self.folder, stdin=stdin, timeout=timeout * self.machine.patience
            )
        if check and done.status:
            raise _failure(done)
        return done

    def install(self, path: Path, name: str | None = None) -> str:
        """Copy a program, file or folder from the host, and return its path in the guest."""
        remote = f"{self.folder}/{name or path.name}"
        self.install_all({remote: path})
        return remote

    def install_all(self, files: Mapping[str, Path]) -> None:
        """The same for several, by their absolute paths in the guest."""
        if files:
            with self.machine.connection() as ssh:
                ssh.put(files, 5 * _TIMEOUT * self.machine.patience)
        self._programs |= files
        self._recorded = {k: v for k, v in self._recorded.items() if not files.keys() & k.command}

    def host_file(self, remote: str) -> Path | None:
        """The host's copy of a program in the guest."""
        return self._programs.get(remote) or self._programs.get(remote.removeprefix("/bin/"))

    def fetch(self, remote: str, name: str | None = None) -> Path:
        """Copy a file to the check's own folder in the results."""
        local = self.evidence.new_file(name or os.path.basename(remote))
        with self.machine.connection() as ssh:
            ssh.get(os.path.join(self.folder, remote), local, _TIMEOUT * self.machine.patience)
        return local

    def record(
        self,
        program: str,
        *arguments: str,
        event: str | Sequence[str] = "cpu-clock",
        period: int | None = None,
        user_regs: Sequence[str] = (),
        intr_regs: Sequence[str] = (),
        call_graph: str | None = None,
        perf: str = "perf",
        options: Sequence[str] = (),
        fresh: bool = False,
        timeout: float = _TIMEOUT,
        longer: int = 1,
        bulk: bool = False,
        stdin: bytes | Callable[[], bytes] = b"",
        drain: bool = False,
    ) -> Recording:
        """Run a program under `perf record`. Registers go by the kernel's names, for any perf.

        Checks that ask for the same recording share it, unless FRESH is set. LONGER multiplies
        the time of the project's workloads. With BULK the samples stay in the file, for
        `assert_held_in_bulk` or `harness.samples.bulk`. With DRAIN the file leaves the guest as
        it grows, so that it may be larger than the guest's memory.
        """
        __tracebackhide__ = True
        events = (event,) if isinstance(event, str) else tuple(event)
        self._require_its_abi(program, perf)
        simd = bool({*user_regs, *intr_regs} & {*self.registers.simd_bits}) and self.has_simd_abi
        request = Request(
            command=(program, *arguments),
            perf=perf,
            events=events,
            period=period or self._usual_period(events[0]),
            user_mask=self.registers.mask(user_regs, simd=simd),
            intr_mask=self.registers.mask(intr_regs, simd=simd),
            options=(*(("--call-graph", call_graph) if call_graph else ()), *options),
            tracepoints=self._tracepoints_by_id(events),
        )
        if simd:
            if request.options or len(events) > 1:
                raise KernelLacks("with this kernel's ABI, SSP is recorded for one event, as it is")
            masks = {"user": request.user_mask, "intr": request.intr_mask}
            attr = event_attr(events[0], request.period, **masks, vectors=NO_VECTORS)
            request = replace(request, attr=attr)
        return self._record(request, fresh, timeout, longer, bulk, stdin, drain)

    def record_attr(self, attr: bytes, program: str, *arguments: str) -> Recording:
        """The same without perf, for a perf_event_attr from `event_attr`."""
        __tracebackhide__ = True
        self._require_its_abi(program)
        return self._record(Request((program, *arguments), "perf", (), 0, 0, 0, (), attr))

    def try_events(self, attrs: Sequence[bytes]) -> list[str]:
        """What perf_event_open() says to each perf_event_attr: "OK", or an error's name."""
        return self.run("event-open", stdin=b"\n".join(map(hexlify, attrs))).text.split()

    def _record(
        self,
        request: Request,
        fresh: bool = False,
        timeout: float = _TIMEOUT,
        longer: int = 1,
        bulk: bool = False,
        stdin: Input = b"",
        drain: bool = False,
    ) -> Recording:
        __tracebackhide__ = True
        effort, path = self.evidence.effort * longer, self.evidence.new_file("perf.data")
        if request in self._recorded and not (fresh or stdin) and effort == 1:
            earlier, output = self._recorded[request]
            shutil.copyfile(earlier, path)
            self.evidence.shared.append(earlier)
        else:
            prefix = ["env", f"PERFPROOF_EFFORT={effort}"] if effort > 1 else []
            argv = request.argv("perf.data", self._consumer_table(request.perf))
            drain = drain and isinstance(self.machine, VirtualMachine)
            argv = [*prefix, "recorder", *(["--drain"] if drain else []), "perf.data", *argv]
            output = self._run_recorder(argv, path, timeout, stdin, drain)
            if not stdin:
                self._recorded[request] = path, output
        recording = self.read_recording(path, request.command[0], output, bulk=bulk)
        request.require_honoured(recording.data)
        return recording

    def forget_recordings(self) -> None:
        """So that the next check makes its own, where it would have shared one."""
        self._recorded.clear()

    def read_recording(
        self, path: Path, program: str = "", output: str = "", *, bulk: bool = False
    ) -> Recording:
        """For a perf.data file that a check made in its own way, and fetched."""
        with kernel_answers_for_records():
            data, samples = (
                (PerfData(path, self.registers), [])
                if bulk
                else read_perf_data(path, self.registers)
            )
        recording = Recording(data, samples, output, self.host_file(program), self._in_system_call)
        self.evidence.recordings.append(recording)
        return recording

    def open_events(
        self, masks: Sequence[int], *, source: str, kind: int, config: int, precise: int = 0
    ) -> dict[int, str]:
        """What perf_event_open() says to each register mask: "OK", or an error's name."""
        attrs = [register_probe(kind, config, source, mask, precise) for mask in masks]
        return dict(zip(masks, self.try_events(attrs), strict=True))

    def _require_its_abi(self, *programs: str) -> None:
        files = (self.artifacts.programs.get(program) for program in programs)
        if self.config.get("CONFIG_COMPAT") != "y" and any(
            file and load_elf(file).bits < self.artifacts.target.abi.bits for file in files
        ):
            self.require("COMPAT")

    def _in_system_call(self, address: int) -> bool:
        symbol = self.kernel_symbols.at(address)
        function = symbol.name.partition(".")[0] if symbol else ""
        return bool(re.fullmatch(self.architecture.system_call_code, function))

    def _run_recorder(
        self, argv: Sequence[str], path: Path, timeout: float, stdin: Input, drain: bool
    ) -> str:
        """The output is returned, and the data goes to PATH."""
        __tracebackhide__ = True
        with tempfile.TemporaryFile(dir=path.parent) as stream:
            limit = timeout * self.machine.patience
            with self.machine.connection() as ssh, contextlib.ExitStack() as meanwhile:
                if drain:
                    assert isinstance(self.machine, VirtualMachine)
                    meanwhile.enter_context(relayed(self.machine, stream, limit))
                done = ssh.run(
                    argv, cwd=self.folder, stdin=stdin, stdout=stream.write, timeout=limit
                )
            stream.seek(0)
            output = unpack_pieces(stream, path)
        if done.status:
            path.unlink()
            raise _failure(replace(done, stdout=output))
        return output.decode(errors="replace")

    def _tracepoints_by_id(self, events: Sequence[str]) -> tuple[tuple[str, int], ...]:
        """Before Linux 6.13, perf needs libtraceevent for a name. A ready kernel has our perf."""
        if self.artifacts.answers or not self.is_before("6.13"):
            return ()
        ids = {
            event: self.run("cat", f"{_EVENTS}/{event.replace(':', '/')}/id", check=False)
            for event in events
            if re.fullmatch(r"\w+:\w{4,}", event)
        }
        return tuple((event, int(read.text)) for event, read in ids.items() if not read.status)

    def _usual_period(self, event: str) -> int:
        return self.periods.get(event) or self.periods.get(re.split("[:/]", event)[0], 1)

    def _consumer_table(self, perf: str) -> RegisterTable:
        abis = {f"perf-{abi.name}": abi for abi in self.artifacts.target.abis}
        return load_register_table(abis[perf].registers) if perf in abis else self.registers
