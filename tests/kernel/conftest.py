# SPDX-License-Identifier: GPL-2.0-only
"""Parameters and fixtures that follow from the target, for the checks that all targets share."""

import re

import pytest

from harness import Circuit, Edge, TooFewSamples, assert_value, unmet_need

# A parameter of this name stands for each guest program whose name starts with it.
PROGRAMS = ("spin", "chain", "probed", "branches", "unwound")
# Of the branches in images/branches/circuit.S, by their numbers.
CIRCUIT = "cond uncond ind call ind_call ret ret ind_call ret uncond cond"
# These make a build or a run much slower, so the default kernels do without them.
COSTLY = {
    "DEBUG_INFO_BTF": "it needs BTF, as in kconfigs/distro.config",
    "KASAN": "it needs KASAN, as in kconfigs/kasan.config",
}
SIMD_ABI = ("arch/x86/events/core.c", "sample_simd_regs_enabled")
# Of the checks with actors, only these run over --ssh unasked. The others put code in the kernel,
# or make it race, free or unwind in ways that have crashed real kernels.
TAME = {
    f"abi/test_{name}.py"
    for name in ("access", "counting", "listeners", "multiplexing", "side_band", "wakeups")
}
LONG_RUN = "test_long_run_against_the_cpu"
# So many samples fit in the ring buffer of `witness.check`, even if perf never reads it.
RING_HOLDS = 5000


def session_of(config):
    return config.pluginmanager.get_plugin("perfproof-session")


def pytest_configure(config):
    for marker in (
        "precise_needs(*has, lacks=[...]): what the precise cases also ask of the CPU.",
        "workload(kind): the check is left out where the target has no program KIND-*.",
        "full_perf: the check is left out without --perf full.",
        "nightly: the check is slow, so a whole run that names no CPU leaves it out.",
        "simd_abi: the check is for Linux 7.4's register ABI.",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc):
    artifacts = session_of(metafunc.config).artifacts
    events = list(artifacts.target.events)
    choices = {
        "event": events,
        "imprecise_event": [event for event in events if not is_precise(event)],
        "skidding_event": [event for event in events if event == "cycles"],
        "abi": [abi.name for abi in artifacts.target.abis],
        **{kind: programs_of(artifacts, kind) for kind in PROGRAMS},
    }
    given = [marker.args[0] for marker in metafunc.definition.iter_markers("parametrize")]
    marked = re.findall(r"\w+", str(given))
    for name, values in choices.items():
        if name in metafunc.fixturenames and name not in marked:
            metafunc.parametrize(name, values or [pytest.param(None, id=f"no-{name}")])
    yield
    # Baselines know these cases by names that end in the program.
    if "climber" in metafunc.fixturenames:
        metafunc.parametrize("climber", programs_of(artifacts, "ladder") or [None])


def programs_of(artifacts, kind):
    return [name for name in artifacts.programs if name.startswith(f"{kind}-")]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config, items):
    session = session_of(config)
    if not (session.request.sample_goal or LONG_RUN in session.request.checks):
        items[:] = [item for item in items if item.name != LONG_RUN]
    for item in items:
        if leave_out_without_its_workload(item, session):
            continue
        mark_what_its_parameters_need(item, session)
        mark_what_may_crash(item)
        leave_out_without_a_costly_option(item, session)
        leave_out_without_simd_abi(item, session)
        if item.get_closest_marker("full_perf") and session.request.perf != "full":
            session.collection.leave_out(item, "it needs --perf full")
        if item.get_closest_marker("nightly") and is_a_quick_run(session.request):
            session.collection.leave_out(item, "it is slow, and runs with --cpu NAME or --cpu all")
    yield
    items.sort(key=lambda item: place_among_jobs(item, session))


def is_a_quick_run(request):
    return request.cpu == "default" and not (request.checks or request.pytest_args)


def mark_what_its_parameters_need(item, session):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    for name in (name for name in parameters if f"no-{name}" in item.callspec.id):
        if name == "skidding_event":
            session.collection.leave_out(item, "the target does not sample cycles")
        else:
            lacking = f"{name}-* program in its workloads" if name in PROGRAMS else name
            reason = f"{session.artifacts.target.name} has no {lacking}"
            session.collection.refuse(f"{reason}, which {item.originalname} needs", item)
    events = [str(value) for name, value in parameters.items() if name.endswith("event")]
    if any(re.match("cycles|instructions", event) for event in events):
        item.add_marker(pytest.mark.cpu(has=["pmu"]))
    if parameters.get("precise") or any(map(is_precise, events)):
        item.add_marker(pytest.mark.cpu(has=["precise"]))
        for marker in list(item.iter_markers("precise_needs")):
            item.add_marker(pytest.mark.cpu(has=marker.args, **marker.kwargs))
    is_compat = parameters.get("abi") not in (None, session.artifacts.target.abi.name)
    asked = (marker.kwargs.get("has", ()) for marker in item.iter_markers("cpu"))
    if is_compat and any("branch-stack" in has for has in asked):
        item.add_marker(pytest.mark.cpu(lacks=["only-64-bit-branches"]))


def mark_what_may_crash(item):
    folder = item.path.parent.name
    if folder in ("abi", "x86_abi") and f"{folder}/{item.path.name}" not in TAME:
        item.add_marker(pytest.mark.may_crash)


def leave_out_without_its_workload(item, session):
    marker = item.get_closest_marker("workload")
    if marker and not programs_of(session.artifacts, kind := marker.args[0]):
        session.collection.leave_out(item, f"the target has no {kind}-* program")
    return item.name in session.collection.left_out


def leave_out_without_a_costly_option(item, session):
    for option in (marker.kwargs.get("config") for marker in item.iter_markers("needs")):
        is_pinned = option in COSTLY and not session.may_skip
        if is_pinned and unmet_need(session.artifacts, config=option):
            session.collection.leave_out(item, COSTLY[option])


def leave_out_without_simd_abi(item, session):
    """The pinned kernel is older. On any other, the check asks the running kernel."""
    is_pinned = item.get_closest_marker("simd_abi") and not session.may_skip
    if is_pinned and unmet_need(session.artifacts, source=SIMD_ABI):
        session.collection.leave_out(item, "it needs Linux 7.4's register ABI")


def is_precise(event):
    return bool(re.search(r":[uk]*p+$", event))


def place_among_jobs(item, session):
    """Checks that share a guest or a recording stay with one job, which is robbed from its end."""
    if session.collection.cpu_of(item) != session.request.cpu:
        return 0
    if "witness" in item.fixturenames:
        return 1
    if "forcing" in item.fixturenames:
        return 2
    return 3 if {"record_all", "spin"} <= set(item.fixturenames) else 4


@pytest.fixture
def this_cpu(request):
    """The CPU that the check runs on, with those capabilities that the kernel can use."""
    return session_of(request.config).cpu_for(request.node)


@pytest.fixture
def promises(guest):
    """What this architecture's ABI says that a sample holds."""
    return guest.promises


@pytest.fixture
def record_all(guest, promises):
    """Record every general register, both as user and as interrupt registers."""

    def record(*command, **options):
        masks = {"user_regs": promises.general, "intr_regs": promises.general}
        return guest.record(*command, **masks | options)

    return record


@pytest.fixture
def judge_by_the_cpu(witness):
    """Each overflow has one sample. Of its registers and FIELDS, so many are judged and right."""

    def judge(command, *, share, at_least, fields=(), **options):
        result = witness.check(command, **options)
        chains = bool(options.get("callchains"))
        result.require(share=share, chains=chains, fields=fields)
        if result.total + result.missing < RING_HOLDS:
            assert_value("the samples that the kernel lost", result.lost, 0)
        judged = {"samples": len(result.judged)} | {f: result.fields[f].judged for f in fields}
        judged |= {"callchains": result.chains_judged} if chains else {}
        for what, count in judged.items():
            if count < at_least:
                raise TooFewSamples(f"{count} {what} were judged; the check needs {at_least}")
        return len(result.judged)

    return judge


@pytest.fixture
def circuit_of():
    def circuit(elf):
        def edge(name, kind):
            return Edge(elf.address(f"from_{name}"), elf.address(f"to_{name}"), kind)

        lap = [edge(n, kind) for n, kind in enumerate(CIRCUIT.split())]
        entry = Edge(elf.address("from_entry"), lap[-1].target, "uncond")
        return Circuit(lap, entry, elf.describe, edge("exit", "cond"))

    return circuit


class Ladder:
    """The state at each instruction of images/branches/rungs.S, or of rungs-arm.S."""

    def __init__(self, guest):
        is_x86 = guest.registers.name == "x86"
        self.rung_size, self.move_size, self.counter = (11, 5, "bx") if is_x86 else (8, 4, "x3")

    @staticmethod
    def period(event):
        return 200000 if event == "cpu-clock" else 30011

    def expected(self, run, samples):
        foot, first = run.report[0], run.elf.address("rungs")
        values = {self.counter: [], "sp": [], "ssp": []}
        for sample in samples:
            rung, offset = divmod(sample.ip - first, self.rung_size)
            # An exact IP names an instruction that has retired; any other, the next one.
            retired = 2 * rung + (offset >= self.move_size) + (sample.event.precise_ip > 1)
            values[self.counter].append((retired + 1) // 2)
            values["sp"].append(foot["sp"] - foot["word"] * (retired // 2))
            values["ssp"].append(foot["ssp"] - 8 * (retired // 2))
        return values


@pytest.fixture
def ladder(guest):
    return Ladder(guest)
