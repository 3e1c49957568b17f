# SPDX-License-Identifier: GPL-2.0-only
"""perf_event_open() with no perf tool in between: actors, and the events that watch them."""

import contextlib
import ctypes
import functools
from collections.abc import Callable
from dataclasses import replace

from harness.core.elf import Elf, load_elf
from harness.core.errors import HostError, KernelLacks
from harness.guest.actor import AT_FDCWD, FAREWELL, Actor, Cast, succeeded
from harness.guest.events import PerfEvent, Ring
from harness.guest.guest import Guest
from harness.guest.sources import ARM_BR_RETIRED, BRANCHES, TRACEPOINT, Source
from harness.inputs.targets import load_abi
from harness.samples.model import Sample
from harness.samples.selection import Context, Samples
from harness.samples.uapi import Attr, Ioctl
from harness.vm.machine import VirtualMachine
from harness.vm.remote import RemoteMachine
from harness.vm.ssh import ConnectionLost

# The number of the system call that `Actor.tick` makes. Its `kind` is added.
FIRST_TICK = 3000

_TIMEOUT = 60
_PR_TASK_PERF_EVENTS_DISABLE = 31
_CGROUPS = "/tmp/cgroups"
_AT_REMOVEDIR = 0x200
# Most checks make a stage.
_abi_named = functools.cache(load_abi)


class Stage:
    """Tasks of one ABI. The `observer` opens events and stays on CPU 0; actors start on CPU 1."""

    def __init__(self, guest: Guest, abi: str) -> None:
        self.guest, self.abi = guest, _abi_named(abi)
        self.is_compat = self.abi.bits < guest.artifacts.target.abi.bits
        if self.is_compat:
            guest.require("COMPAT")
        self.program = f"/bin/actor-{abi}"
        self.elf: Elf = load_elf(guest.artifacts.programs[f"actor-{abi}"])
        self._timeout = _TIMEOUT * guest.machine.patience
        self.begin()

    def begin(self) -> None:
        """Start with the observer alone. A check's second try needs that again."""
        guest = self.guest
        self._is_usable = True
        self._undo = contextlib.ExitStack()
        with guest.machine.connection() as ssh:
            self._dialogue = guest.evidence.resources.enter_context(
                guest.machine.direct_port.converse(self.program, self._timeout)
                if isinstance(guest.machine, VirtualMachine)
                else ssh.converse([self.program], self._timeout)
            )
        guest.evidence.resources.callback(self._close)
        self._cast = Cast(self._ask, guest.machine.patience, [])
        guest.evidence.resources.push(self._collect)
        self.observer = Actor(self._cast, 0, 0, self.abi.bits // 8)
        self.observer.pid = self.observer.tid = self.observer.do("getpid")
        self.observer.move_to(0)

    def actor(self, cpu: int = 1) -> Actor:
        """A new process, bound to that CPU."""
        actor = self.observer.fork()
        if cpu and actor.attempt_move(cpu):
            raise KernelLacks(f"this kernel has no CPU {cpu} online")
        return actor

    @functools.cached_property
    def page_size(self) -> int:
        """The size of the guest's pages."""
        return self.observer.do("page_size")

    def tracepoint(self, name: str, condition: str = "") -> Source:
        """NAME is as in "sched/sched_switch"."""
        self.guest.require("EVENT_TRACING")
        known = self.guest.tracepoints
        if name not in known:
            known[name] = int(self.observer.read(f"/sys/kernel/tracing/events/{name}/id"))
        return Source({"type": TRACEPOINT, "config": known[name]}, condition)

    def ticks(self, kind: int = 0) -> Source:
        """It counts exactly what `Actor.tick` does, and nothing else on the machine."""
        return self.tracepoint("raw_syscalls/sys_enter", f"id == {FIRST_TICK + kind}")

    def probe(self, kind: str, place: str, offset: int = 0, *, on_return: bool = False) -> Source:
        """A "kprobe" in a function, or a "uprobe" in a file."""
        self.guest.require(f"{kind.upper()}_EVENTS")
        return replace(self.pmu(kind, config=on_return, config2=offset), text=place)

    def pmu(self, name: str, **fields: int) -> Source:
        """An event of the PMU that sysfs calls so, such as "intel_pt"."""
        number = int(self.observer.read(f"/sys/bus/event_source/devices/{name}/type"))
        return Source({"type": number, **fields})

    def attempt(
        self,
        source: Source,
        task: Actor | int = -1,
        *,
        cpu: int = -1,
        group: PerfEvent | None = None,
        flags: int = 0,
        by: Actor | None = None,
        **fields: int,
    ) -> int:
        """What perf_event_open() says. FIELDS are those of perf_event_attr."""
        owner = by or self.observer
        # Older arm64 kernels take branches to mean PC_WRITE_RETIRED, which our CPUs lack.
        if source == BRANCHES and self.abi.kbuild_arch != "x86" and self.guest.is_before("6.4"):
            source = ARM_BR_RETIRED
        attr = _attr(source, owner, fields)
        pid = task.tid if isinstance(task, Actor) else task
        leader, data = group.fd if group else -1, bytes(attr) + source.text.encode() + bytes(64)
        return owner.attempt(
            "perf_event_open", owner.data_address, pid, cpu, leader, flags, data=data
        )

    def open(
        self,
        source: Source,
        task: Actor | int = -1,
        *,
        cpu: int = -1,
        group: PerfEvent | None = None,
        flags: int = 0,
        by: Actor | None = None,
        **fields: int,
    ) -> PerfEvent:
        """The same, where a refusal fails the check."""
        __tracebackhide__ = True
        owner = by or self.observer
        # Or it would count until it has its filter.
        first = fields | {"disabled": 1} if source.filter else fields
        fd = self.attempt(source, task, cpu=cpu, group=group, flags=flags, by=owner, **first)
        succeeded("perf_event_open()", fd)
        event = PerfEvent(owner, fd, _attr(source, owner, fields), self._new_ring)
        if source.filter:
            event.ioctl(Ioctl.SET_FILTER, source.filter)
            if not fields.get("disabled"):
                event.enable()
        return event

    def set(self, path: str, value: object) -> None:
        """Change a file of /proc or /sys until the check ends."""
        self.require_a_guest()
        self._undo.callback(self._tidy, self.observer.write, path, self.observer.read(path))
        self.observer.write(path, value)

    def set_sample_rate(self, most: int) -> None:
        """Until the check ends, the kernel throttles an event above this many samples a second."""
        # The kernel takes a new rate only while it may also lower that by itself.
        self.set("/proc/sys/kernel/perf_cpu_time_max_percent", 99)
        self.set("/proc/sys/kernel/perf_event_max_sample_rate", most)
        self.set("/proc/sys/kernel/perf_cpu_time_max_percent", 0)
        # Or a sample could lower the old rate again as it comes back, for all later checks.
        self.stop_events_first()

    def stop_events_first(self) -> None:
        """When the check ends, its events stop before the files that are `set` by now go back."""
        self._undo.callback(self._tidy, self.observer.do, "prctl", _PR_TASK_PERF_EVENTS_DISABLE)

    def cgroup(self, name: str) -> str:
        """The path of a new cgroup, which is removed when the check ends."""
        self.guest.require("CGROUP_PERF")
        self.require_a_guest()
        if not self.observer.attempt("mkdirat", AT_FDCWD, _CGROUPS, 0o755):
            # In cgroup2, the root's children get no perf_event state until a controller is enabled.
            self.observer.do("mount", "none", _CGROUPS, "cgroup", 0, "perf_event")
        path = f"{_CGROUPS}/{name}"
        self.observer.do("mkdirat", AT_FDCWD, path, 0o755)
        self._undo.callback(self._tidy, self._remove_cgroup, path)
        return path

    def _remove_cgroup(self, path: str) -> None:
        for pid in self.observer.read(f"{path}/cgroup.procs").split():
            self.observer.write(f"{_CGROUPS}/cgroup.procs", pid)
        self.observer.do("unlinkat", AT_FDCWD, path, _AT_REMOVEDIR)

    def require_a_guest(self) -> None:
        """Skip the check on a machine of the user's."""
        if isinstance(self.guest.machine, RemoteMachine):
            raise KernelLacks("it changes a setting of the whole machine, which --ssh does not do")

    def _new_ring(self, event: PerfEvent, pages: int, overwrite: bool) -> Ring:
        context = Context(self.elf.extent, self.elf.describe)
        kept = self.guest.evidence.rings
        place = len(kept)
        kept.append(Samples([], context))

        def keep(samples: list[Sample]) -> Samples:
            kept[place] = Samples(samples, context, "the ring buffer")
            return kept[place]

        return Ring(event, pages, overwrite, self.page_size, self.guest.registers, keep)

    def _ask(self, request: bytes, size: int, doing: str) -> bytes:
        __tracebackhide__ = True
        self._is_usable = False
        with self.guest.machine.connection():
            answer = self._dialogue.ask(request, size, self._timeout, doing)
            if len(answer) < size and not self.guest.machine.healthy:
                raise ConnectionLost(f"the connection was lost in {doing}")
        if len(answer) < size or answer.startswith(b"actor-"):
            self.guest.machine.read_kernel_log()
            raise HostError(f"{self.program} ended in {doing}: {answer.decode(errors='replace')}")
        self._is_usable = True
        return answer

    def _tidy(self, undo: Callable[..., object], *arguments: object) -> None:
        if self._is_usable:
            undo(*arguments)

    def _collect(self, failure: type[BaseException] | None, *_: object) -> None:
        """A check that has failed keeps its own reason."""
        __tracebackhide__ = True
        if not failure:
            self._tidy(self._cast.collect)

    def _close(self) -> None:
        """Many bugs show only when events are freed, so this is part of the check."""
        self._undo.close()
        if self._is_usable:
            with self.guest.machine.connection():
                # It sends no such answer, so this waits for its end.
                self._dialogue.ask(FAREWELL, 1 << 16, self._timeout, "closing the events")


def _attr(source: Source, owner: Actor, fields: dict[str, int]) -> Attr:
    size = ctypes.sizeof(Attr)
    text = {"config1": owner.data_address + size} if source.text else {}
    return Attr(**{"size": size, **source.fields, **text, **fields})
