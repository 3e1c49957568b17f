# SPDX-License-Identifier: GPL-2.0-only
"""Intel's Processor Trace. Fields and packets go by their names in Intel's manual."""

import pytest

from harness.samples.trace import PSB, from_first_psb, packets_in

from .bare import HIGH, PEBS_BUFFER, SCRATCH
from .x86 import GLOBAL_STATUS, GP, KERNEL, NMI, USER32

OUTPUT_BASE, OUTPUT_PTRS, CTL, STATUS, ADDR0_A = 0x560, 0x561, 0x570, 0x571, 0x580
TRACE_EN, CYC_EN, OS, USER, TOPA, TSC_EN, DIS_RETC, BRANCH_EN = (
    1 << bit for bit in (0, 1, 2, 3, 8, 10, 11, 13)
)
USER_BRANCHES = TRACE_EN | USER | BRANCH_EN
FILTER, TRACE_STOP = 1 << 32, 2 << 32
ERROR, STOPPED, TOPA_PMI = 1 << 4, 1 << 5, 1 << 55
END, INT, STOP = 1, 4, 16
PAGE, OUTPUT, TABLE = 4096, PEBS_BUFFER, SCRATCH + 4096
TAKEN, NOT_TAKEN, LEFT = ("TNT", 1), ("TNT", 0), ("PGD", None)
MODE_64, MODE_32 = ("MODE", 1), ("MODE", 2)
# Six turns of `loop` fill a byte.
TURNS_IN_A_PAGE = 6 * PAGE


def trace(cpu, control=USER_BRANCHES, size=16 * PAGE):
    cpu.wrmsr(OUTPUT_BASE, OUTPUT)
    cpu.wrmsr(OUTPUT_PTRS, size - 1)
    cpu.wrmsr(CTL, control)


def trace_with_tables(cpu, *entries, base=TABLE):
    cpu.write(TABLE, *entries)
    cpu.wrmsr(OUTPUT_BASE, base)
    cpu.wrmsr(CTL, USER_BRANCHES | TOPA)


def written(cpu):
    cpu.wrmsr(CTL, 0)
    return cpu.ram[OUTPUT : OUTPUT + (cpu.rdmsr(OUTPUT_PTRS) >> 32)]


def flow(cpu):
    """What follows the first PSBEND."""
    packets = packets_in(written(cpu))
    return packets[packets.index(("PSBEND", 0)) + 1 :]


def position(cpu):
    """The table, the entry in it, and the offset in that region."""
    cpu.wrmsr(CTL, 0)
    pointers = cpu.rdmsr(OUTPUT_PTRS)
    return cpu.rdmsr(OUTPUT_BASE), pointers % HIGH >> 7, pointers >> 32


@pytest.mark.parametrize("model", ["default", "sapphire-rapids", "skylake", "alder-lake"])
def test_it_is_enumerated(start_cpu, model):
    """As on Alder Lake, without CR3 filters, MTC, PTWRITE and power events. IPs are linear."""
    cpu = start_cpu(model=model)
    assert cpu.cpuid(7)[1] >> 25 & 1
    assert (cpu.cpuid(0x14), cpu.cpuid(0x14, 1)) == ((1, 6, 0x80000007, 0), (2, 0x3F003F, 0, 0))


@pytest.mark.model("zen4")
def test_amd_has_none_of_it(cpu):
    assert (cpu.cpuid(7)[1] >> 25 & 1, cpu.try_wrmsr(CTL, 0)) == (0, GP)


def test_the_bytes_of_a_short_loop(cpu):
    """The other tests read packets with the project's own parser, so this one does not."""
    trace(cpu)
    cpu.run("loop", rcx=8)
    start, end = cpu["loop"].to_bytes(6, "little"), cpu["loop_end"].to_bytes(8, "little")[:2]
    head = PSB + bytes.fromhex("02030a00 0223 9901")
    assert written(cpu) == head + b"\x71" + start + b"\xfe\x0c" + b"\x3d" + end + b"\x01"


@pytest.mark.parametrize("compressed", [True, False])
def test_every_kind_of_branch(cpu, run_path, compressed):
    def back(name):
        return TAKEN if compressed else to(name)

    def to(name):
        return "TIP", cpu[f"path_{name}_to"]

    trace(cpu, USER_BRANCHES | DIS_RETC * (not compressed))
    run_path(cpu)
    assert flow(cpu) == [
        *(MODE_64, ("PGE", cpu["path"]), NOT_TAKEN, TAKEN, to("ind_jmp"), back("ret1")),
        *(to("ind_call"), back("ret2"), TAKEN, NOT_TAKEN, TAKEN, to("far_jmp")),
        *(("FUP", cpu["path_far_jmp_to"]), LEFT),
    ]


def test_32_bit_code_has_its_mode(cpu):
    trace(cpu)
    cpu.run("loop", USER32, rcx=1)
    assert flow(cpu)[:3] == [MODE_32, ("PGE", cpu["loop"]), NOT_TAKEN]


def test_a_system_call_leaves_with_no_address(cpu):
    cpu.set_system_call_entry("stop")
    trace(cpu)
    cpu.run("syscall")
    assert flow(cpu) == [MODE_64, ("PGE", cpu["syscall"]), LEFT]


def test_the_kernel_is_traced_from_one_wrmsr_to_the_next(cpu):
    trace(cpu, 0)
    cpu.run("kernel_loop", KERNEL, rsi=CTL, rax=TRACE_EN | OS | BRANCH_EN, rdi=2)
    start, last = cpu["kernel_loop"] + 4, cpu["kernel_loop_branch"] + 6
    assert flow(cpu) == [MODE_64, ("PGE", start), TAKEN, NOT_TAKEN, ("FUP", last), LEFT]


@pytest.mark.parametrize("kind", [FILTER, TRACE_STOP], ids=["filter", "stop"])
def test_an_address_range(cpu, run_path, kind):
    inside = cpu["path_ind_call_to"]
    cpu.wrmsr(ADDR0_A, inside)
    cpu.wrmsr(ADDR0_A + 1, inside)
    trace(cpu, USER_BRANCHES | kind)
    run_path(cpu)
    assert bool(cpu.rdmsr(STATUS) & STOPPED) == (kind == TRACE_STOP)
    if kind == FILTER:
        assert flow(cpu) == [MODE_64, ("PGE", inside), ("PGD", cpu["path_ret2_to"])]
    else:
        assert flow(cpu)[-2:] == [("PGD", inside), ("STOP", 0)]


def test_cycles_and_time(cpu):
    before = cpu.tsc()
    trace(cpu, USER_BRANCHES | CYC_EN | TSC_EN)
    cpu.run("straight")
    packets = flow(cpu)
    [time] = [value for kind, value in packets if kind == "TSC"]
    assert before < time < cpu.tsc()
    assert packets[packets.index(("FUP", cpu["straight_end"])) - 1] == ("CYC", 1500)


@pytest.mark.parametrize("frequency", [0, 2])
def test_a_psb_comes_after_so_many_bytes(cpu, frequency):
    trace(cpu, USER_BRANCHES | frequency << 24)
    cpu.run("loop", rcx=5 * TURNS_IN_A_PAGE)
    _, *pieces, _ = written(cpu).split(PSB)
    assert {len(PSB + piece) for piece in pieces} == {2048 << frequency}


def test_a_psb_names_a_place_that_the_cpu_has_come_to(cpu):
    trace(cpu)
    cpu.run("hesitate", rcx=2 * TURNS_IN_A_PAGE)
    places = [value for kind, value in flow(cpu) if kind == "FUP"]
    assert len(places) > 14
    assert {*places} == {cpu["hesitate"], cpu["hesitate_end"]}


def test_a_single_range_wraps_around(cpu):
    trace(cpu, size=PAGE)
    cpu.run("loop", rcx=5 * TURNS_IN_A_PAGE // 2)
    newest = written(cpu)
    packets = packets_in(from_first_psb(cpu.ram[OUTPUT + len(newest) : OUTPUT + PAGE] + newest))
    assert packets[-4:] == [TAKEN, NOT_TAKEN, ("FUP", cpu["loop_end"]), LEFT]
    assert not cpu.read(OUTPUT + PAGE)


def test_tables_lead_from_region_to_region(cpu):
    second, two_pages = TABLE + PAGE, 1 << 6
    cpu.write(second, OUTPUT + 4 * PAGE, OUTPUT | two_pages, TABLE | END)
    trace_with_tables(cpu, OUTPUT + 8 * PAGE, second | END)
    cpu.run("loop", rcx=7 * TURNS_IN_A_PAGE // 2)
    *place, offset = position(cpu)
    assert place == [second, 1]
    pieces = (OUTPUT + 8 * PAGE, PAGE), (OUTPUT + 4 * PAGE, PAGE), (OUTPUT, offset)
    packets = packets_in(b"".join(cpu.ram[start : start + size] for start, size in pieces))
    assert packets.count(TAKEN) == 7 * TURNS_IN_A_PAGE // 2 - 1


def test_a_full_region_interrupts_and_tracing_goes_on(cpu):
    cpu.enable_pmi()
    trace_with_tables(cpu, OUTPUT | INT, OUTPUT + PAGE, TABLE | END)
    assert cpu.attempt("loop", rcx=2 * TURNS_IN_A_PAGE).fault == NMI
    assert (cpu.rdmsr(GLOBAL_STATUS), position(cpu)[1]) == (TOPA_PMI, 1)


def test_a_full_region_stops_it(cpu):
    trace_with_tables(cpu, OUTPUT | STOP, OUTPUT + PAGE, TABLE | END)
    cpu.run("loop", rcx=2 * TURNS_IN_A_PAGE)
    assert cpu.rdmsr(STATUS) & (STOPPED | ERROR) == STOPPED
    assert (position(cpu), cpu.read(OUTPUT + PAGE)) == ((TABLE, 0, PAGE), 0)


@pytest.mark.parametrize(
    ("entry", "base"),
    [(TABLE | END, TABLE), (OUTPUT | 2, TABLE), (OUTPUT + PAGE | 1 << 6, TABLE), (0, TABLE + 128)],
    ids=["end-first", "reserved-bit", "region-not-aligned", "table-not-aligned"],
)
def test_a_wrong_table_is_an_operational_error(cpu, entry, base):
    trace_with_tables(cpu, entry, base=base)
    cpu.run("loop", rcx=100)
    assert (cpu.rdmsr(STATUS) % HIGH, cpu.read(OUTPUT)) == (ERROR, 0)


def test_what_faults(cpu):
    absent = [(CTL, 1 << bit) for bit in (4, 5, 6, 7, 9, 12, 40)]
    wrong = [(CTL, 3 << 32), (CTL, 6 << 24), (OUTPUT_BASE, 64), (ADDR0_A, 1 << 47), (0x584, 0)]
    assert {cpu.try_wrmsr(*write) for write in absent + wrong} == {GP}
    trace(cpu)
    running = [(CTL, USER_BRANCHES | OS), (STATUS, 0), (OUTPUT_BASE, 0), (OUTPUT_PTRS, 0)]
    assert {cpu.try_wrmsr(*write) for write in [*running, (ADDR0_A, 0)]} == {GP}
    cpu.wrmsr(CTL, USER_BRANCHES)
