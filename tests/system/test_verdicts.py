# SPDX-License-Identifier: GPL-2.0-only
"""Green only where something was proved, and red only where the kernel is at fault."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.core.paths import PROJECT_DATA
from harness.core.symbols import SymbolTable

MUTANTS = Path(__file__).parents[1] / "selfcheck/mutants"
QUICK = "--check=test_empty_mask_is_refused"


def document(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.fixture
def own_target(tmp_path, monkeypatch):
    """arm64's file, with one text replaced."""

    def write(old, new):
        text = (PROJECT_DATA / "targets/arm64.yaml").read_text()
        assert old in text
        (tmp_path / "targets").mkdir()
        (tmp_path / "targets/arm64.yaml").write_text(text.replace(old, new))
        monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))

    return write


def test_a_pc_that_is_wrong_now_and_then_fails_its_own_check(perfproof, results):
    check = "test_user_registers_inside_a_system_call[cpu-clock-spin-arm64]"
    patch = MUTANTS / "arm64/syscall-pc-off-one-in-ten.patch"
    done = perfproof("test", "arm64", "--patch", patch, "--check", check, "--out", "out", status=1)
    assert results()[check]["message"].startswith("user register pc: expected")
    assert "The check: During a system call the user registers" in done.stdout


def test_a_slow_actor_is_not_blamed_on_the_kernel(perfproof, inputs, results):
    perfproof("test", "arm64", "--out", "out", "--", inputs / "checks_with_a_slow_actor.py")
    assert results()["test_waiting_hits_no_kprobe"]["status"] == "pass"


def test_what_a_users_checks_did_is_told_as_it_was(perfproof, inputs, results, tmp_path):
    (tmp_path / "mine").mkdir()
    shutil.copy(inputs / "checks_of_a_user.py", tmp_path / "mine/test_own.py")
    said = perfproof("test", "arm64", "--out", "out", "--", "mine/test_own.py", status=3).stdout
    assert "\nmine/test_own.py::test_compares_ten PASSED, 10 samples\n    Ten samples have" in said
    assert "tests/kernel" not in said
    compares, asserts, retries, restages, races, *misuses = results().values()

    recorded = len(perfproof("decode", f"out/{compares['files'][0]}", "--json").stdout.splitlines())
    assert compares["samples"] + sum(compares["set_aside"].values()) == recorded
    assert (compares["description"], compares["retry"]) == ("Ten samples have the task's x3.", "")
    assert (asserts["status"], asserts["samples"]) == ("pass", 0)
    assert asserts["description"] == "Selects and asserts."
    assert retries["status"] == "pass"
    assert retries["retry"] == "no sample was taken in the leaf; the check needs 1"
    assert (restages["status"], bool(restages["retry"])) == ("pass", True)
    assert (races["status"], races["retry"]) == ("xfail", "passed, but this kernel has a known bug")
    assert [test["status"] for test in misuses] == ["error"] * 3
    left_out = {"test_is_for_another_cpu": "it needs a CPU with ibt"}
    assert document(tmp_path / "out")["left_out"] == left_out
    assert "1 left out: it needs a CPU with ibt" in said


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("import no_such_module", 2, "test_b.py cannot be loaded: ModuleNotFoundError"),
        ("import pytest; pytest.importorskip('no_such')", 1, "no check may skip on the pinned"),
        ("import pytest\ndef test_b(): pytest.exit('', 0)", 3, "the run did not finish"),
        ("import pytest\n@pytest.mark.cpu(has=['svee'])\ndef test_b(): pass", 2, "no capability"),
    ],
    ids=["broken", "skipped", "exits", "misspelt"],
)
def test_checks_do_not_vanish_with_their_file(perfproof, tmp_path, source, status, message):
    (tmp_path / "test_a.py").write_text("def test_a(artifacts): assert artifacts.kernel.exists()")
    (tmp_path / "test_b.py").write_text(source)
    perfproof("test", "arm64", "--out", "out", "--", "test_a.py", "test_b.py", status=status)
    assert message in (tmp_path / "out/results.json").read_text()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_target_without_its_workloads_is_an_error(perfproof, own_target, jobs):
    own_target("[workloads/arm, branches/arm, actor/arm]", "[]")
    checks = QUICK, "--check=test_user_registers"
    said = perfproof("test", "arm64", *checks, "--jobs", jobs, status=2).stdout
    assert "arm64 has no spin-* program in its workloads, which test_user_registers needs" in said


def test_a_new_cpu_is_one_entry_in_the_targets_file(perfproof, own_target, results, tmp_path):
    own_target("  cpus:\n", "  cpus:\n    n1: {model: neoverse-n1, has: [pmu]}\n")
    selection = "-k", "vg_is_refused or vg_follows"
    perfproof("test", "arm64", "--cpu", "n1", "--out", "out", "--", *selection)
    assert [test["status"] for test in results().values()] == ["pass", "pass"]
    assert all("--cpu=n1" in test["repeat"] for test in results().values())
    assert "[0x414fd0c1]" in (tmp_path / "out/console-n1.log").read_text()
    assert list(document(tmp_path / "out")["left_out"]) == ["test_vg_follows_the_vector_length"]
    named = QUICK, "--check=test_vg_follows_the_vector_length"
    assert "cannot run here" in perfproof("test", "arm64", "--cpu", "n1", *named, status=2).stdout


def test_a_known_bug_alone_proves_nothing_to_test_or_to_report(perfproof):
    check = "--check=test_kernel_callchain_of_a_tracepoint"
    for command in (("test", "arm64", check, "--out", "out"), ("report", "out")):
        said = perfproof(*command, status=1).stdout
        assert "every check met a known bug, so nothing is proved\narm64: FAILED" in said


@pytest.mark.slow
def test_stopping_at_the_first_failure_still_blames_the_kernel(perfproof):
    checks = [
        f"--check=test_compat_{name}"
        for name in ("pc_is_copied_to_register_15", "copies_hold_inside_a_system_call")
    ]
    broken = "--without", "arm64-compat-regs"
    perfproof("test", "arm64", *broken, *checks, "--jobs", 2, "--", "-x", status=1)


def test_a_kernel_option_after_the_dashes_is_not_dropped(perfproof):
    option = "--perfproof-without=arm64-compat-regs"
    assert "before the --" in perfproof("test", "arm64", QUICK, "--", option, status=2).stderr


@pytest.mark.slow
def test_the_repeat_command_of_the_long_run_runs_it(perfproof, results, monkeypatch):
    name = "test_long_run_against_the_cpu"
    monkeypatch.setenv("PERFPROOF_VERIFY_SAMPLES", "50")
    perfproof("test", "arm64", "--out", "out", "--", "-k", name)
    monkeypatch.delenv("PERFPROOF_VERIFY_SAMPLES")
    first = results()[name]
    assert "--seed=" in first["repeat"]
    perfproof(*shlex.split(first["repeat"])[1:], "--out", "out")
    assert (results()[name]["status"], results()[name]["repeat"]) == ("pass", first["repeat"])


def test_a_programs_own_crash_is_no_kernel_fault(perfproof, inputs, tmp_path):
    """The kernel's notice of it has the program's name."""
    argv = ["gcc", "-static", inputs / "wild-pointer.c", "-o", tmp_path / "Oops"]
    subprocess.run(argv, check=True)
    script = "./Oops null; ./Oops; status=$?; dmesg | grep -c Oops; exit $status"
    done = perfproof("run", "x86-cet", "--copy", "Oops", "--", "sh", "-c", script, status=139)
    assert done.stdout == "2\n"


def test_a_kernel_that_dies_early_has_its_last_words(perfproof, results, tmp_path):
    (tmp_path / "test_early.py").write_text(
        "def test_early(boot, artifacts): boot(cmdline=(*artifacts.target.cmdline, 'mem=2M'))"
    )
    perfproof("test", "x86-cet", "--out", "out", "--", "test_early.py", status=1)
    assert "Kernel panic" in results()["test_early"]["message"]
    assert "Linux version" in (tmp_path / "out/checks/test_early/console.log").read_text()


def test_kallsyms_and_vmlinux_give_the_same_places(guest_on):
    guest = guest_on("x86-cet")
    tables = (
        SymbolTable.from_kallsyms(guest.run("cat", "/proc/kallsyms").text),
        guest.kernel_symbols,
    )
    listed, linked = (table.matching("vfs_read")["vfs_read"] for table in tables)
    assert (listed.start, listed.stop >= linked.stop) == (linked.start, True)
    assert {table.describe(linked.start + 9) for table in tables} == {"vfs_read+0x9"}
    listed, linked = map(guest.architecture.entry_code, tables)
    assert (listed, all(linked)) == (linked, True)
