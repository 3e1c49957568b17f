# SPDX-License-Identifier: GPL-2.0-only
"""The emulated CPU with no operating system: the host half of images/emulator/monitor.S."""

import contextlib
import mmap
import socket
import struct
import time
from types import SimpleNamespace

from harness.core.elf import load_elf
from harness.core.process import spawn
from harness.vm.qemu import escape

from . import x86

REGISTERS = [
    "rax",
    "rcx",
    "rdx",
    "rbx",
    "rbp",
    "rsi",
    "rdi",
    "r8",
    "r9",
    "r10",
    "r11",
    "r12",
    "r13",
    "r14",
    "r15",
]
_FRAME = ["cr2", *REGISTERS, "vector", "error", "rip", "cs", "rflags", "rsp", "ss"]
_MEMORY = 16 << 20
_UD2 = b"\x0f\x0b"
TIMEOUT = 60

# Free memory. All that is below 2 MiB shows again at HIGH.
SCRATCH, STACK, SHADOW_STACK, PEBS_BUFFER, HIGH = 0x180000, 0x190000, 0x1A0000, 0x1C0000, 1 << 32
UNMAPPED = 0x400000


class BareCpu(contextlib.ExitStack):
    def __init__(self, command, monitor, folder):
        super().__init__()
        self.elf = load_elf(monitor)
        self.folder = folder
        self._command = [*command, "-kernel", monitor]

    def launch(self):
        memory = self.enter_context((self.folder / "ram").open("w+b"))
        memory.truncate(_MEMORY)
        self.ram = self.enter_context(mmap.mmap(memory.fileno(), _MEMORY))
        self._serial, far_end = map(self.enter_context, socket.socketpair())
        self._serial.settimeout(TIMEOUT)
        backend = f"memory-backend-file,id=ram,share=on,size={_MEMORY}"
        options = [
            *("-object", f"{backend},mem-path={escape(memory.name)}"),
            *("-machine", "memory-backend=ram", "-m", f"{_MEMORY}B"),
            *("-chardev", f"socket,id=serial,fd={far_end.fileno()}", "-serial", "chardev:serial"),
        ]
        with far_end, (self.folder / "qemu.log").open("wb") as log:
            streams = {"stdout": log, "stderr": log, "pass_fds": [far_end.fileno()]}
            self.enter_context(spawn([*self._command, *options], **streams))

    def greet(self):
        """Wait for the monitor to start, and give it its interrupt handlers."""
        self._wait_for_monitor()
        for vector in range(33):
            self.set_gate(vector, x86.KERNEL, self["vectors"] + 16 * vector, stack=1)

    @property
    def output(self):
        return (self.folder / "qemu.log").read_text()

    def __getitem__(self, label):
        return self.elf.address(label)

    def read(self, address, count=None):
        """A quadword, or a list of them."""
        start = address % HIGH
        values = struct.unpack(f"<{count or 1}Q", self.ram[start : start + 8 * (count or 1)])
        return list(values) if count else values[0]

    def write(self, address, *values, size=8):
        data = b"".join(value.to_bytes(size, "little") for value in values)
        self.ram[address % HIGH : address % HIGH + len(data)] = data

    def start(self, label, cs=x86.USER64, **registers):
        ss = x86.KERNEL_DATA if cs == x86.KERNEL else x86.USER_DATA
        rip = self[label] if isinstance(label, str) else label
        frame = {"rip": rip, "cs": cs, "ss": ss, "rsp": STACK, "rflags": 2} | registers
        assert set(frame) <= set(_FRAME)
        self.write(self["frame"], *(frame.get(name, 0) for name in _FRAME))
        self.write(self["go"], 1, size=1)

    def wait(self):
        """The registers at the next interrupt. `fault` is None at the end of a snippet."""
        self._wait_for_monitor()
        state = SimpleNamespace(**dict(zip(_FRAME, self.read(self["frame"], 23), strict=True)))
        state.fault = x86.Fault(state.vector, state.error)
        if state.fault == x86.UD and self.ram[state.rip : state.rip + 2] == _UD2:
            state.fault = None
        return state

    def attempt(self, label, cs=x86.USER64, **registers):
        self.start(label, cs, **registers)
        return self.wait()

    def run(self, label, cs=x86.USER64, **registers):
        __tracebackhide__ = True
        state = self.attempt(label, cs, **registers)
        assert not state.fault, f"{state.fault} at {self.elf.describe(state.rip)}"
        return state

    def resume(self, state):
        names = [*REGISTERS, "rflags", "rsp"]
        return self.attempt(state.rip, state.cs, **{name: getattr(state, name) for name in names})

    def start_waiting(self):
        """Leave the CPU in the `wait` loop, with some turns behind it."""
        self.start("wait", rdi=SCRATCH)
        self.let_turn()

    def let_turn(self, turns=100):
        deadline, goal = time.monotonic() + TIMEOUT, self.read(SCRATCH) + turns
        while self.read(SCRATCH) < goal:
            assert time.monotonic() < deadline, f"the CPU does not run: {self.output}"
            time.sleep(0.001)

    def stop_waiting(self):
        self.write(SCRATCH + 8, 1, size=1)
        return self.wait()

    def cpuid(self, leaf, subleaf=0):
        state = self.run("cpuid", rax=leaf, rcx=subleaf)
        return state.rax, state.rbx, state.rcx, state.rdx

    def rdmsr(self, msr):
        state = self.run("rdmsr", x86.KERNEL, rcx=msr)
        return state.rdx << 32 | state.rax

    def try_wrmsr(self, msr, value):
        return self.attempt("wrmsr", x86.KERNEL, rcx=msr, rax=value % HIGH, rdx=value >> 32).fault

    def wrmsr(self, msr, value):
        assert not self.try_wrmsr(msr, value), f"writing {value:#x} to MSR {msr:#x} faults"

    def tsc(self):
        state = self.run("rdtsc")
        return state.rdx << 32 | state.rax

    def run_on_second_cpu(self, label):
        """After an INIT. The snippet is 16-bit code, and counts its runs at 0x9018."""
        code, second_cpu = self.ram[self[label] : self[f"{label}_end"]], 1 << 32
        self.ram[0x10000 : 0x10000 + len(code)] = code
        self.write(0x9000, 0, 0, 0, 0)
        self.enable_pmi()
        self.wrmsr(x86.APIC_ICR, second_cpu | x86.ICR_INIT)
        deadline = time.monotonic() + TIMEOUT
        while not self.read(0x9018):
            assert time.monotonic() < deadline, "the second CPU does not start"
            self.wrmsr(x86.APIC_ICR, second_cpu | x86.ICR_STARTUP | 0x10)

    def change_cr(self, number, on=0, off=0):
        value = self.run(f"read_cr{number}", x86.KERNEL).rax
        return self.attempt(f"write_cr{number}", x86.KERNEL, rax=value & ~off | on).fault

    def map_page(self, address, flags):
        self.write(self["page_table"] + 8 * (address >> 12), address & ~0xFFF | flags)

    def set_gate(self, vector, selector, target, stack=0):
        self.write(self["idt"] + 16 * vector, gate(0xEE, selector, target) | stack << 32, 0)

    def far_pointer(self, selector, label, size=4):
        self.write(SCRATCH, self[label], selector, size=size)
        return SCRATCH

    def set_system_call_entry(self, label):
        self.wrmsr(x86.STAR, x86.USER32 << 48 | x86.KERNEL << 32)
        self.wrmsr(x86.LSTAR, self[label])
        self.wrmsr(x86.SYSENTER_CS, x86.KERNEL)
        self.wrmsr(x86.SYSENTER_EIP, self[label])

    def enable_shadow_stack(self):
        """A page on either side of SHADOW_STACK, with SSP between them."""
        self.map_page(SHADOW_STACK - 4096, x86.SHADOW_PAGE)
        self.map_page(SHADOW_STACK, x86.SHADOW_PAGE)
        assert not self.change_cr(4, on=x86.CR4_CET)
        self.wrmsr(x86.U_CET, x86.SH_STK_EN)
        self.ssp = SHADOW_STACK

    @property
    def ssp(self):
        return self.rdmsr(x86.PL3_SSP)

    @ssp.setter
    def ssp(self, value):
        self.wrmsr(x86.PL3_SSP, value)

    def count(self, counter, event, flags=x86.USR, overflow_after=0):
        """Program a general counter."""
        self.wrmsr(x86.counter_msr(counter), -overflow_after % x86.COUNTER_RANGE)
        self.wrmsr(x86.event_select_msr(counter), event | flags | x86.EN)

    def counter(self, counter):
        return self.rdmsr(x86.counter_msr(counter))

    def enable_pmi(self):
        self.wrmsr(x86.APIC_BASE, self.rdmsr(x86.APIC_BASE) | 0xC00)
        self.wrmsr(x86.APIC_SPURIOUS, 0x1FF)
        self.wrmsr(x86.APIC_LVT_PMI, x86.LVT_NMI)

    def branches(self):
        """The LBR's entries up to the first empty one, oldest first."""
        found = []
        for index in range(self.rdmsr(x86.LBR_DEPTH)):
            msrs = x86.LBR_FROM, x86.LBR_TO, x86.LBR_INFO
            entry = x86.Branch(*(self.rdmsr(msr + index) for msr in msrs))
            if not any(entry):
                break
            found.insert(0, entry)
        return found

    def sample(self, counter, event, period, groups=0):
        """Make a general counter write a PEBS record every PERIOD events in user mode."""
        self.wrmsr(x86.PEBS_BASE, PEBS_BUFFER)
        self.wrmsr(x86.cfg_c_msr(counter), x86.PEBS_EN | groups | -period % HIGH)
        self.count(counter, event, overflow_after=period)

    def records(self):
        """The PEBS buffer up to its write index, as a list of quadwords for each record."""
        found, address = [], PEBS_BUFFER
        end = PEBS_BUFFER + (self.rdmsr(x86.PEBS_INDEX) & 0x7FFFFF0)
        while address < end:
            size = self.read(address) & 0xFFFF
            assert 0 < size <= end - address
            found.append(self.read(address, size // 8))
            address += size
        return found

    def _wait_for_monitor(self):
        assert self._serial.recv(1) == b".", f"QEMU ended: {self.output}"


def gate(access, selector, target):
    """The low half of a gate descriptor."""
    return target >> 16 << 48 | access << 40 | selector << 16 | target & 0xFFFF
