# SPDX-License-Identifier: GPL-2.0-only
"""Linux's unmodified drivers on the emulated CPU."""

import json
import re

import pytest

from harness.vm.kernel_log import _SLOWNESS

# A line of `dmesg -r` at the level of a warning or above.
WARNING = re.compile(r"^<[0-4]>.*", re.M)
# The kernel's answer to the suites' own boot argument.
FIXED_RATE = "perf: Dynamic interrupt throttling disabled, can hang your system!"
# The board has none, but the driver of the energy counters cannot be built without it.
NO_PCI = "PCI: "


def boot_log(guest):
    log, _ = guest.run("dmesg", "-r").text.split("Run /init as init process")
    lines = log.splitlines(keepends=True)
    usual = re.compile(f"{FIXED_RATE}|{NO_PCI}|{_SLOWNESS.pattern}")
    return "".join(line for line in lines if not usual.search(line))


def test_boot_finds_everything_and_warns_only_of_the_cache_events(linux):
    log = boot_log(linux)
    [driver] = re.findall(r"Performance Events: (.*)", log)
    assert driver == (
        "Darkmont events, Architectural PEBS, AnyThread deprecated, XSAVE Architectural LBR, "
        "32-deep LBR, full-width counters, Intel PMU driver."
    )
    absent = [line.partition("CPUID marked event: ")[2] for line in WARNING.findall(log)]
    assert absent == ["'cache references' unavailable", "'cache misses' unavailable"]
    assert not linux.machine.qemu_output
    assert linux.run("cat", "/proc/cpuinfo").text.split().count("user_shstk") == 2


@pytest.mark.parametrize(
    ("model", "driver"),
    [
        (
            "sapphire-rapids",
            "PEBS fmt4+-baseline, Sapphire Rapids events, AnyThread deprecated, "
            "XSAVE Architectural LBR, 32-deep LBR, full-width counters, Intel PMU driver.",
        ),
        (
            "skylake",
            "PEBS fmt3+, Skylake events, 32-deep LBR, full-width counters, Intel PMU driver.",
        ),
        ("zen4", "Fam17h+ 16-deep LBR, core perfctr, AMD PMU driver."),
        (
            "alder-lake",
            "PEBS fmt4+-baseline, Alderlake Hybrid events, AnyThread deprecated, "
            "XSAVE Architectural LBR, 32-deep LBR, full-width counters, Intel PMU driver.",
        ),
    ],
    ids=lambda text: text.split()[0],
)
def test_the_other_models_get_their_own_drivers(boot, model, driver):
    guest = boot(model)
    log = boot_log(guest)
    assert re.findall(r"Performance Events: (.*)", log) == [driver]
    assert [line for line in WARNING.findall(log) if "CPUID marked event: 'cache" not in line] == []
    assert not guest.machine.qemu_output


@pytest.mark.parametrize(("model", "shadow_stacks"), [("qemu64", False), ("max", True)])
def test_stock_models_boot_and_have_no_pmu(boot, model, shadow_stacks):
    guest = boot(model)
    flags = guest.run("cat", "/proc/cpuinfo").text.split()
    assert ("user_shstk" in flags, "pdcm" in flags) == (shadow_stacks, False)
    assert "cpu" not in guest.run("ls", "/sys/bus/event_source/devices").text.split()
    assert not guest.machine.qemu_output


def test_threads_keep_their_own_state_on_several_cpus(linux, programs):
    turns = 1_000_000
    output = linux.run(linux.install(programs["threads"]), str(turns)).text
    rounds = [json.loads(line) for line in output.splitlines()]
    assert [each["counts"] for each in rounds] == [[4 * turns + 3, 3 * turns + 1]] * 16
    assert len({(each["thread"], each["cpu"]) for each in rounds}) == 4 * 2
    stacks = {each["ssp"] for each in rounds}
    assert len(stacks - {0}) == len({(each["thread"], each["ssp"]) for each in rounds}) == 4


@pytest.mark.parametrize("event", ["cycles", "cycles:p"])
def test_kernel_can_throttle_a_storm_of_interrupts(linux, event):
    linux.run("sysctl", "-w", "kernel.perf_cpu_time_max_percent=25")
    options = "-o", "storm", "-a", "-b", "-e", event, "-c", "2"
    linux.run("perf", "record", *options, "--", "usleep", "200000")
    statistics = linux.run("perf", "report", "-i", "storm", "--stats").text
    assert re.search(r"\bTHROTTLE events: +[1-9]", statistics)
    assert re.search(r"\bSAMPLE events: +[1-9]", statistics)


def test_code_that_another_cpu_has_changed_is_never_stale(linux, programs):
    outcome = json.loads(linux.run(linux.install(programs["cross-modify"])).text)
    assert outcome["changes"] >= 64
    assert outcome["stale"] == 0, outcome


def test_code_that_another_page_has_replaced_is_never_run(linux, programs):
    outcome = json.loads(linux.run(linux.install(programs["remapped"])).text)
    assert outcome == {"direct": 0, "indirect": 0}
