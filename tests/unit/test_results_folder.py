# SPDX-License-Identifier: GPL-2.0-only
"""In --out, perfproof removes and replaces only what it has a record of having made."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness import CheckResult, RunResult
from harness.commands import perfproof
from harness.core.errors import HostError, InputError
from harness.core.ledger import LEDGER, claim, claim_anew, discard
from harness.guest.guest import Evidence
from harness.inputs.patches import Patch, write_quilt
from harness.report.lcov import as_coverage_page, as_lcov
from harness.report.write import write_reports
from harness.results.coverage_file import ChangedCode, write_coverage
from harness.results.folder import clear_step, keep_config, results_folder, step_folder
from harness.results.results_file import write_results
from harness.results.runs import Run

BAD_INPUT = "--patch", "no-such.patch"
OTHER_RESULTS = '{"tool": "other"}'


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def put(folder, *names, text="mine"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(OTHER_RESULTS if name.endswith(".json") else text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def refusal(*arguments):
    error = CliRunner().invoke(perfproof, list(map(str, arguments))).exception
    assert isinstance(error, InputError), repr(error)
    return str(error)


def write_a_run(folder):
    """In a folder that nobody holds, this leaves no ledger, as an earlier release did not."""
    recording = Evidence(folder / "checks/test_a").new_file("perf.data")
    for path in recording, claim(folder / "console.log"), claim(folder / "console-gw1-zen4.log"):
        path.write_text("old")
    keep_config(recording, folder)
    case = CheckResult("test_a", "pass", 9, files=["checks/test_a/perf.data"])
    result = RunResult({"target": "arm64", "qemu": {"cpus": {"zen4": "x"}}}, [case])
    write_results(result, folder)
    return Run(result, folder)


def write_a_night(folder, *, listed=True):
    if not listed:
        put(folder, "arm64/suite.log", text="old")
        return write_reports([write_a_run(folder / "arm64")], folder, "me")
    with results_folder(folder, ""), step_folder(folder / "arm64") as step:
        return write_reports([write_a_run(step)], folder, "me")


def clear(folder):
    with results_folder(folder, ""):
        pass


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("test nosuchtarget", "results.json"),
        ("test arm64", "console.log"),
        ("test arm64", "checks"),
        ("test arm64", "checks/test_a/perf.data"),
        ("test arm64", "judged-kernel.config"),
        ("test arm64", LEDGER),
        ("test x86-cet --cpu all", "x86-cet@zen4/suite.log"),
        ("verify arm64 true", "perf.data"),
        ("verify arm64 true", "output.txt"),
        ("explore arm64", "report.html"),
        ("coverage arm64", "lcov.info"),
        ("nightly", "junit.xml"),
        ("nightly", "x86-cet"),
        ("nightly", "x86-cet/results.json"),
        ("nightly --baseline out", "results.json"),
        ("prove arm64", "review.txt"),
        ("prove arm64", "coverage.json"),
        ("prove arm64", "with/results.json"),
        ("prove arm64 --each", "0001/patches/series"),
        ("prove x86-cet --cpu all", "zen4/without/console.log"),
        ("bisect arm64 --good=a --bad=b", "0123456789ab/results.json"),
    ],
)
def test_a_stranger_s_file_in_the_way_is_named_and_nothing_is_changed(out, command, name):
    if name != LEDGER:
        with results_folder(out, ""), step_folder(out / "without") as step:
            write_a_run(step)
    put(out, name)
    before, (verb, *words) = contents(out), command.split()
    assert refusal(verb, "--out=out", *BAD_INPUT, *words).startswith(f"out/{name} is in the way")
    assert contents(out) == before


@pytest.mark.parametrize(
    "command",
    ["test arm64", "test arm64 --jobs 0", "bisect arm64 --good=a --bad=b", "prove nosuch"],
)
def test_files_that_are_not_in_the_way_stay_run_after_run(out, command):
    put(out, "checks/my_check.py", "perf.data", "junit.xml", "review.txt", "results.json.partial")
    put(out, "2024/results.json", "2024/suite.log", "2024/perf.data", "2024/checks/a.py")
    before = contents(out)
    for _ in range(2):
        assert "in the way" not in refusal(*command.split(), *BAD_INPUT, "--out=out")
        assert before.items() <= contents(out).items()


def test_a_report_takes_away_no_other_tool_s(out):
    put(out, "foo.json", "junit.xml", "report.html")
    before = contents(out)
    assert "out/junit.xml is in the way" in refusal("report", "out/foo.json")
    assert contents(out) == before


@pytest.mark.parametrize("listed", [True, False], ids=["ledger", "earlier release"])
@pytest.mark.parametrize("then", ["", "reported", "copied"])
def test_our_files_go_and_those_added_to_them_stay(out, listed, then):
    write_a_night(out, listed=listed)
    if then == "reported":
        assert CliRunner().invoke(perfproof, ["report", "out"]).exception is None
        assert (out / "junit.xml").exists()
    if then == "copied":
        out = shutil.copytree(out, out.with_name("copy"), copy_function=shutil.copyfile)
    shutil.copytree(out / "arm64", out / "monday")
    copy = {f"monday/{name}" for name in contents(out / "monday")}
    added = {"lcov.info", "arm64/perf.data", "arm64/console-board.log", "arm64/checks/test_a/note"}
    put(out, *added)
    clear(out)
    assert contents(out).keys() - {LEDGER} == added | copy


@pytest.mark.parametrize("listed", [True, False], ids=["ledger", "earlier release"])
def test_a_file_of_ours_that_was_edited_is_the_user_s(out, listed):
    write_a_night(out, listed=listed)
    (log := out / "arm64/console.log").write_text("new")
    os.utime(log, (0, log.stat().st_mtime + 3600))
    assert "arm64/console.log is in the way" in refusal("nightly", *BAD_INPUT, "--out=out")
    clear(out)
    assert contents(out).keys() - {LEDGER, f"arm64/{LEDGER}"} == {"arm64/console.log"}


def test_nothing_is_left_of_a_folder_that_was_all_ours(out):
    with results_folder(out, ""), step_folder(out / "baseline/0001") as step:
        write_quilt([Patch("a", b"text")], step / "patches")
        write_a_run(step)
    clear(out)
    assert not any(out.iterdir())


def test_a_killed_run_of_an_earlier_release_is_cleared(out):
    write_a_run(out)
    (out / "console-gw1-zen4.log").write_text("Linux version 7.3.8 (perfproof@perfproof)")
    (out / "results.json").unlink()
    put(out, "checks/test_a/note")
    clear(out)
    assert contents(out).keys() == {"checks/test_a/note"}


def test_one_run_holds_a_folder_and_a_killed_one_frees_it(out):
    script = """if True:
        import pathlib, sys
        from harness.core.ledger import claim
        from harness.results.folder import results_folder, step_folder
        with results_folder(pathlib.Path("out"), "") as out:
            with step_folder(out / "arm64") as step:
                claim(step / "checks/test_a/perf.data").write_text("half")
            print(flush=True)
            sys.stdin.read()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as first:
        assert first.stdout.readline()
        before = contents(out)
        for words in ("test arm64 --out=out", "test arm64 --out=out/arm64", "report out"):
            assert refusal(*words.split(), *BAD_INPUT * ("test" in words)).startswith("another run")
        assert contents(out) == before
        first.send_signal(signal.SIGKILL)
    clear(out)
    assert not any(out.iterdir())


def test_a_job_does_not_clear_a_step_that_another_run_holds(out):
    write_a_night(out)
    with results_folder(out / "arm64", ""):
        assert "another run is using out/arm64" in refusal("nightly", *BAD_INPUT, "--out=out")
    assert (out / "junit.xml").exists()


def test_a_file_that_appears_during_the_run_is_not_written_over(out):
    with results_folder(out, ""), step_folder(out / "step") as step:
        put(step, "results.json", "checks/test_a/trace", "baseline.json")
        before = contents(step)
        with pytest.raises(InputError, match=r"results\.json is in the way"):
            write_results(RunResult({"target": "arm64"}), step)
        with pytest.raises(InputError, match="trace is in the way"):
            Evidence(step / "checks/test_a").new_file("trace")
        claim(step / "console.log").write_text("old")
        assert not claim_anew(step / "console.log").exists()
        claim(step / "console.log").write_text("old")
        discard(step / "baseline.json")
        clear_step(step)
    assert contents(step).keys() == before.keys() - {LEDGER}


def test_a_baseline_is_not_kept_over_a_stranger_s_file(out):
    write_a_night(out)
    put(out, "arm64/baseline.json")
    before = contents(out)
    said = refusal("nightly", "arm64", *BAD_INPUT, "--baseline=out", "--out=out")
    assert ("arm64/baseline.json is in the way" in said, contents(out)) == (True, before)


def test_a_record_reaches_nothing_outside_its_folder(out, tmp_path):
    write_a_night(tmp_path / "other")
    before = contents(tmp_path / "other")
    write_a_night(out)
    (out / "link").symlink_to("../other")
    names = ["../other/junit.xml", "link/junit.xml", str(tmp_path / "other/junit.xml"), "\0", 1]
    entries = [*([name, "open"] for name in names), ["link", "step"], ["../other", "step"], []]
    with (out / LEDGER).open("a") as ledger:
        ledger.writelines(f"\n{json.dumps(entry)}" for entry in entries)
        ledger.write('\n["cut sho')
    clear(out)
    write_results(RunResult({"target": "a"}, [CheckResult("a", "pass", files=names[:3])]), out)
    (out / LEDGER).unlink(missing_ok=True)
    clear(out)
    assert contents(tmp_path / "other") == before


@pytest.mark.parametrize("is_the_user_s", [True, False])
def test_a_new_folder_is_not_left_empty(out, tmp_path, is_the_user_s):
    if is_the_user_s:
        (tmp_path / "results").mkdir()
    clear(None)
    assert [path.name for path in tmp_path.rglob("*")] == ["results"] * is_the_user_s


def test_a_full_disk_is_one_message_that_names_the_folder(out):
    message = rf"^No space left on device; the run has stopped, with \d+ MiB free in {out}$"
    with pytest.raises(HostError, match=message), results_folder(out, ""):
        Path("/dev/full").write_text("x")


def test_an_earlier_release_s_coverage_and_proof_are_ours(out):
    reach = {"kernel/events/core.c": {1: frozenset({"test_a"})}}
    for name in "with", "without", "0001":
        put(out, f"{name}/suite.log")
        write_a_run(out / name)
    write_quilt([Patch("a", b"text")], out / "0001/patches")
    write_coverage(ChangedCode([], []), out)
    put(out, "review.txt", text="I ran perfproof's arm64 checks on Linux 7.3.8")
    put(out, "lcov.info", text=as_lcov(reach))
    put(out, "coverage.html", text=as_coverage_page(reach, "arm64", lambda path: "code"))
    clear(out)
    assert not any(out.iterdir())


@pytest.mark.parametrize(
    ("cases", "left"), [(["verify"], set()), ([], {"perf.data", "output.txt"})]
)
def test_a_recording_beside_unlisted_results_is_ours_only_after_verify(out, cases, left):
    put(out, "perf.data", "output.txt")
    write_results(
        RunResult({"target": "arm64"}, [CheckResult(name, "pass") for name in cases]), out
    )
    clear(out)
    assert contents(out).keys() == left
