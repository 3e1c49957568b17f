# SPDX-License-Identifier: GPL-2.0-only
"""A PMU that belongs to a package and is a module: RAPL, whose domains draw fixed watts."""

import os
from mmap import MAP_SHARED, PROT_READ
from select import POLLERR

import pytest

from harness import (
    CPU_CLOCK,
    DUMMY,
    Between,
    Ioctl,
    KernelLacks,
    OpenFlag,
    ReadFormat,
    Stage,
    assert_answer,
    assert_value,
)

pytestmark = pytest.mark.cpu(has=["energy"])

PMUS = "/sys/bus/event_source/devices"
PACKAGE = 2
WATTS = {"energy-cores": 40, "energy-pkg": 96, "energy-ram": 12}
# A count is in 2^-32 J, and the CPU's counter has steps of at most this.
JOULE, STEP = 2**32, 2**18
TWO_PACKAGES = ["-smp", "4,sockets=2"]
FORCE = os.O_TRUNC


def with_the_module(guest):
    guest.run("modprobe", "rapl", check=False)
    if "power" not in guest.run("ls", PMUS).text.split():
        raise KernelLacks("this kernel has no module rapl, nor that driver built in")
    return Stage(guest, "x86-64")


def removable(boot):
    guest = boot()
    guest.require("MODULE_UNLOAD")
    stage = with_the_module(guest)
    if "rapl" not in guest.run("cat", "/proc/modules").text:
        raise KernelLacks("this kernel's driver for RAPL is no module")
    return stage


def assert_it_draws(stage, watts, counts):
    """COUNTS reads some counters, which must all grow at that rate."""
    now = stage.observer.now
    before, first, start = now(), counts(), now()
    stage.observer.burn(10)
    end, second, after = now(), counts(), now()
    least, most = (watts * JOULE * time / 1e9 for time in (end - start, after - before))
    used = [later - earlier for earlier, later in zip(first, second, strict=True)]
    bounds = Between(0.99 * least - STEP, 1.01 * most + STEP)
    assert_value(f"the energy of {watts} W, in 2^-32 J", used, [bounds] * len(used))


def test_each_domain_counts_its_energy(guest):
    """Each event that sysfs lists for the package counts its domain's watts, in 2^-32 J."""
    stage = with_the_module(guest)
    listed = guest.run("ls", f"{PMUS}/power/events").text.split()
    assert_value("whether the package's energy is listed", int("energy-pkg" in listed), 1)
    for name in (name for name in WATTS if name in listed):
        number = int(stage.observer.read(f"{PMUS}/power/events/{name}").partition("=")[2], 0)
        event = stage.open(stage.pmu("power", config=number), cpu=1)
        assert_it_draws(stage, WATTS[name], lambda event=event: [event.count()])
        event.disable()
        stopped = event.count()
        stage.observer.burn(1)
        assert_value("the count of a disabled event", event.count(), stopped)


def test_a_packages_event_is_of_no_task(guest):
    """Energy cannot be counted for a task or a privilege level, and cannot be sampled."""
    stage = with_the_module(guest)
    energy = stage.pmu("power", config=PACKAGE)
    for what, refusal in {
        "a task's": stage.attempt(energy, stage.actor()),
        "sampled": stage.attempt(energy, cpu=0, sample_period=1000),
        "user mode's": stage.attempt(energy, cpu=0, exclude_kernel=1),
        "an unknown domain's": stage.attempt(energy, cpu=0, config=99),
    }.items():
        assert_answer(f"{what} energy", refusal, "EINVAL", "EOPNOTSUPP")
    refusal = stage.attempt(energy, cpu=0, type=2**20, sample_period=1000)
    assert_answer("a sampled event of no PMU, which this one must pass on", refusal, "ENOENT")


@pytest.fixture
def two_packages(boot):
    """CPU 2 stands for the second, and CPU 3 can take its place."""
    guest = boot(arguments=TWO_PACKAGES)
    guest.require("HOTPLUG_CPU")
    if int(guest.config["CONFIG_NR_CPUS"]) < 4:
        raise KernelLacks("this kernel cannot use four CPUs")
    return with_the_module(guest)


def switch(stage, cpu, is_on):
    stage.observer.write(f"/sys/devices/system/cpu/cpu{cpu}/online", int(is_on))


@pytest.mark.nightly
def test_a_packages_events_move_when_their_cpu_goes(two_packages):
    """An event and a group keep counting on the package's next CPU, which sysfs names."""
    stage, mask = two_packages, f"{PMUS}/power/cpumask"
    energy = stage.pmu("power", config=PACKAGE)
    leader = stage.open(energy, cpu=2, read_format=ReadFormat.GROUP)
    stage.open(energy, cpu=2, group=leader)
    alone = stage.open(energy, cpu=2)
    assert_value("the PMU's cpumask", stage.observer.read(mask), "0,2")
    for gone, heir in ((2, 3), (3, 2)):
        switch(stage, gone, False)
        assert_value("the PMU's cpumask", stage.observer.read(mask), f"0,{heir}")
        assert_it_draws(stage, WATTS["energy-pkg"], lambda: [*leader.read().values, alone.count()])
        switch(stage, gone, True)


@pytest.mark.nightly
def test_a_disabled_event_stays_so_when_it_moves(two_packages):
    """An event that moves to the package's next CPU counts only once it is enabled."""
    stage = two_packages
    event = stage.open(stage.pmu("power", config=PACKAGE), cpu=2, disabled=1)
    switch(stage, 2, False)
    stage.observer.burn(1)
    assert_value("the count of an event that was never enabled", event.count(), 0)
    event.enable()
    assert_it_draws(stage, WATTS["energy-pkg"], lambda: [event.count()])


@pytest.mark.nightly
def test_an_open_event_holds_its_module(boot):
    """The module can be removed only after its last event is closed, and can come back."""
    stage = removable(boot)
    energy = stage.pmu("power", config=PACKAGE)
    event = stage.open(energy, cpu=0)
    refusal = stage.observer.attempt("delete_module", "rapl", os.O_NONBLOCK)
    assert_answer("the removal of a module in use", refusal, "EAGAIN")
    event.close()
    stage.observer.do("delete_module", "rapl", os.O_NONBLOCK)
    assert_answer("an event of the removed PMU", stage.attempt(energy, cpu=0), "ENOENT")
    stage.guest.run("modprobe", "rapl")
    event = stage.open(stage.pmu("power", config=PACKAGE), cpu=0)
    assert_it_draws(stage, WATTS["energy-pkg"], lambda: [event.count()])


@pytest.mark.needs(since="6.16", config="MODULE_FORCE_UNLOAD")
@pytest.mark.nightly
def test_a_removed_pmu_revokes_its_events(boot):
    """After a forced removal, its events refuse all use, and a software sibling counts on."""
    stage = removable(boot)
    observer, energy = stage.observer, stage.pmu("power", config=PACKAGE)
    event, idle = stage.open(energy, cpu=0), stage.open(energy, cpu=1, disabled=1)
    sibling, ring = stage.open(CPU_CLOCK, cpu=0, group=event), event.map(1)
    observer.do("delete_module", "rapl", os.O_NONBLOCK | FORCE)
    for each in (event, idle):
        assert_value("what poll() gives", each.poll(), POLLERR)
        output = {"group": each, "flags": OpenFlag.FD_NO_GROUP | OpenFlag.FD_OUTPUT}
        for what, refusal in {
            "PERF_EVENT_IOC_ENABLE": each.attempt(Ioctl.ENABLE),
            "mmap()": observer.attempt("mmap", 0, ring.mapped_size, PROT_READ, MAP_SHARED, each.fd),
            "a sibling": stage.attempt(DUMMY, cpu=0, group=each),
            "output to it": stage.attempt(DUMMY, cpu=0, **output),
        }.items():
            assert_answer(f"{what}, for a revoked event", refusal, "ENODEV")
    frozen, earlier = event.count(), sibling.count()
    burned = observer.burn(5)
    assert_value("the revoked event's count", event.count(), frozen)
    assert_value("its software sibling's", sibling.count() - earlier, Between(0.98 * burned))
    ring.unmap()
