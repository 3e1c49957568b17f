# SPDX-License-Identifier: GPL-2.0-only
"""The added state as snapshots, gdb and plugins see it."""

import contextlib
import json
import re
import time

from qemu.qmp.legacy import QEMUMonitorProtocol

from harness.core.process import capture
from harness.inputs.targets.packages import ensure_packages
from harness.vm.qemu import escape

from .bare import SHADOW_STACK, STACK, TIMEOUT
from .x86 import (
    BRANCHES,
    CET_U,
    COUNTERS_FROZEN,
    DEBUGCTL,
    FIXED0,
    FIXED_CTRL,
    FREEZE_PERFMON,
    GLOBAL_CTRL,
    GLOBAL_STATUS,
    INSTRUCTIONS,
    INT,
    KERNEL,
    LBR_ALL_TYPES,
    LBR_CTL,
    LBR_DEPTH,
    LBR_EN,
    LBR_USR,
    LSTAR,
    NMI,
    PEBS_BASE,
    PEBS_GPR,
    PEBS_INDEX,
    SH_STK_EN,
    USER64,
    USR,
    XSS,
    branch,
    lbr_filter,
)

INTERRUPT, EXCEPTION, HOSTCALL = 1, 2, 4


@contextlib.contextmanager
def migrating(start_cpu, control, properties, arguments=()):
    """A QEMU and its monitor. Leaving the block waits for the migration that it began."""
    qmp = QEMUMonitorProtocol(str(control), server=True)
    with qmp:
        cpu = start_cpu(properties, ["-qmp", f"unix:{escape(control)}", *arguments], wait=False)
        qmp.accept(TIMEOUT)
        yield cpu, qmp
        deadline = time.monotonic() + TIMEOUT
        while (status := qmp.cmd("query-migrate").get("status")) != "completed":
            assert status != "failed", cpu.output
            assert time.monotonic() < deadline
            time.sleep(0.01)


def snapshot_and_restore(start_cpu, folder, prepare, properties=""):
    """PREPARE sets a CPU going; the result is another QEMU that carries on from there."""
    snapshot = f"file:{folder / 'state'}"
    with migrating(start_cpu, folder / "first", properties) as (cpu, qmp):
        cpu.greet()
        prepare(cpu)
        qmp.cmd("migrate", uri=snapshot)
    cpu.close()
    with migrating(start_cpu, folder / "second", properties, ["-incoming", "defer"]) as (cpu, qmp):
        qmp.cmd("migrate-incoming", uri=snapshot)
    return cpu


def test_running_cpu_survives_a_snapshot(start_cpu, socket_folder):
    period = 1_000_003

    def prepare(cpu):
        cpu.enable_shadow_stack()
        cpu.wrmsr(XSS, CET_U)
        cpu.count(0, INSTRUCTIONS)
        cpu.count(1, BRANCHES)
        cpu.wrmsr(FIXED_CTRL, 0x2000002)
        cpu.wrmsr(GLOBAL_CTRL, 0x41 << FIXED0 | 0b111)
        cpu.wrmsr(LBR_DEPTH, 16)
        cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | LBR_ALL_TYPES)
        cpu.sample(2, INSTRUCTIONS, 6 * period, PEBS_GPR)
        cpu.wrmsr(PEBS_BASE, cpu.rdmsr(PEBS_BASE) | 6)
        cpu.start_waiting()

    cpu = snapshot_and_restore(start_cpu, socket_folder, prepare)
    cpu.let_turn(period)
    end = cpu.stop_waiting()
    assert (end.fault, cpu.ssp, cpu.rdmsr(XSS)) == (None, SHADOW_STACK, CET_U)
    counts = [cpu.counter(counter) for counter in (0, 1, FIXED0, FIXED0 + 6)]
    assert counts == [6 * end.rbx, 3 * end.rbx, 6 * end.rbx, 6 * end.rbx]
    turn = [
        branch(cpu["wait_branch"], cpu["wait"], "cond"),
        branch(cpu["wait"], cpu["wait_turn"], "rel_call"),
        branch(cpu["wait_ret"], cpu["wait_check"], "ret"),
    ]
    assert cpu.branches() == (turn * 6)[-16:]
    # RBX and SSP of each record.
    recorded = [(record[13], record[26]) for record in cpu.records()]
    assert recorded == [(rbx, SHADOW_STACK) for rbx in range(period, end.rbx + 1, period)]


def test_pending_pmi_and_stopped_lbr_survive_a_snapshot(start_cpu, socket_folder):
    skid = 4_000_000_000

    def prepare(cpu):
        cpu.enable_pmi()
        cpu.wrmsr(LBR_CTL, LBR_EN | LBR_USR | lbr_filter("rel_call"))
        cpu.run("near_call")
        cpu.wrmsr(LBR_CTL, 0)
        cpu.wrmsr(DEBUGCTL, FREEZE_PERFMON)
        cpu.count(0, INSTRUCTIONS, USR | INT, overflow_after=1)
        cpu.start_waiting()

    cpu = snapshot_and_restore(start_cpu, socket_folder, prepare, f"pmu-skid={skid}")
    assert not cpu.stop_waiting().fault
    # HLT brings the interrupt forward.
    assert cpu.attempt("halt", KERNEL, rcx=LSTAR).fault == NMI
    assert cpu.rdmsr(GLOBAL_STATUS) == COUNTERS_FROZEN | 1
    assert cpu.branches() == [branch(cpu["near_call"], cpu["stop"], "rel_call")]


def test_gdb_reads_ssp(start_cpu, socket_folder):
    ensure_packages(["gdb"])
    stub = socket_folder / "gdb"
    cpu = start_cpu(arguments=["-gdb", f"unix:{escape(stub)},server=on,wait=off"])
    cpu.enable_shadow_stack()
    cpu.start_waiting()
    commands = [f"target remote {stub}", f"hbreak *{cpu['wait_ret']}", "continue"]
    commands += ["print $ssp", "print $pl3_ssp", "print $u_cet"]
    said = capture(
        ["gdb", "-nx", "-batch", *(f"-ex={c}" for c in commands)], timeout=TIMEOUT
    ).stdout
    values = [int(value) for value in re.findall(rb"^\$\d = (\d+)", said, re.M)]
    assert values == [SHADOW_STACK - 8, SHADOW_STACK, SH_STK_EN]


def discontinuities(cpu, action):
    known = len(cpu.output)
    action()
    return [json.loads(line) for line in cpu.output[known:].splitlines()]


def test_plugin_sees_system_calls(start_cpu, plugin):
    cpu = start_cpu(arguments=["-plugin", escape(plugin)])
    cpu.enable_shadow_stack()
    cpu.set_system_call_entry("stop")
    for way in ("syscall", "sysenter"):
        cpu.ssp = SHADOW_STACK
        cpu.write(STACK, cpu[way])
        cpu.write(SHADOW_STACK, cpu[way])
        seen = discontinuities(cpu, lambda: cpu.run("near_ret", rax=7))[0]
        expected = {"type": EXCEPTION, "from": cpu[way], "to": cpu["stop"], "cs": KERNEL}
        assert seen == seen | expected | {"rax": 7, "pl3_ssp": SHADOW_STACK + 8}


def test_plugin_sees_the_record_and_then_the_nmi(start_cpu, plugin):
    cpu = start_cpu("pmu-skid=2", ["-plugin", escape(plugin)])
    cpu.enable_shadow_stack()
    cpu.enable_pmi()
    cpu.wrmsr(PEBS_INDEX, 1 << 32)
    cpu.sample(0, INSTRUCTIONS, 5)
    record, nmi = discontinuities(cpu, lambda: cpu.attempt("loop", rcx=0))
    # ECX went from -1 to -2, which sets SF alone.
    assert record == {
        "type": HOSTCALL,
        "from": cpu["loop"] + 3,
        "to": cpu["loop_branch"],
        "rax": 6,
        "rcx": 0xFFFFFFFE,
        "rsp": STACK,
        "eflags": 0x82,
        "cs": USER64,
        "ssp": SHADOW_STACK,
        "pl3_ssp": SHADOW_STACK,
    }
    expected = {"type": INTERRUPT, "from": cpu["loop"] + 3, "to": cpu["vectors"] + 2 * 16}
    assert nmi == nmi | expected | {"rax": 9, "cs": KERNEL, "pl3_ssp": SHADOW_STACK}
