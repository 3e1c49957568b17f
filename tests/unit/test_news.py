# SPDX-License-Identifier: GPL-2.0-only
"""--fail-on new and --known: a run is red for what is new, and for nothing else."""

import json
import re

import kcidb_io
import pytest

from harness.bugs.lists import write_draft
from harness.bugs.matcher import read_known
from harness.bugs.stored import judged_again
from harness.core.errors import InputError
from harness.report.kcidb import as_kcidb
from harness.report.page import as_page
from harness.results.results_file import write_results
from harness.results.runs import Run
from harness.results.schema import CheckResult, RunResult

X18 = "user register x18: expected 0x1212, got 0x1111\nsample 3 of 90, at 0x400a10"
X18_ELSEWHERE = "user register x18: expected 0xdead0012, got 0x0\nsample 71 of 1,204, at 0x500b20"
X19 = X18.replace("x18", "x19")
X18_AND_SP = f"{X18}\nIn other samples: user register sp: expected 0x10, got 0x20"
OOPS = "kernel fault in {}+0x{}/0x4b: BUG: unable to handle page fault for address: ffffc900001{}"
BRANCH = "branch 3: expected call from_0+0x0 -> to_0+0x0, got {0} from_{1}+0x0 -> 0x40{1}"
MALFORMED = "malformed record: /ci/{}perf.data: offset 0x98: a sample record of 240 bytes"
LIST = """\
format: 1
failures:
  - checks: [test_regs]
    symptom: "user register x18: expected #, got #"
    kernels: {from: 6.10, to: 6.12}
    link: https://example.org/1
    reason: x18 is read from x17
"""


def night(message, release="6.12.9-amd64", status="fail", name="test_regs[a]"):
    case = CheckResult(name, status if message else "pass", message=message)
    inputs = {"target": "arm64", "kernel": {"source": "k", "release": release}}
    return RunResult(inputs, [CheckResult("test_other", "pass"), case], int(bool(message)))


@pytest.fixture
def known(tmp_path):
    def read(text=LIST):
        (tmp_path / "known.yaml").write_text(text)
        return read_known([tmp_path / "known.yaml"])

    return read


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (X18, X18, "NOTHING NEW"),
        (X18, X18_ELSEWHERE, "NOTHING NEW"),
        (X18_AND_SP, X18, "NOTHING NEW"),
        (OOPS.format("f", "23", "64000"), OOPS.format("f", "2a", "7c000"), "NOTHING NEW"),
        (BRANCH.format("cond", 1), BRANCH.format("ret", 8), "NOTHING NEW"),
        (MALFORMED.format("monday/"), MALFORMED.format("next night/2-"), "NOTHING NEW"),
        (BRANCH.format("cond", 1), "branch 3's type: expected call, got ret", "FAILED"),
        (X18, "", "PASSED"),
        ("", X18, "FAILED"),
        (X18, X19, "FAILED"),
        (X18, X18_AND_SP, "FAILED"),
        (X18, OOPS.format("f", "23", "64000"), "FAILED"),
        (OOPS.format("f", "23", "64000"), OOPS.format("g", "23", "64000"), "FAILED"),
    ],
)
def test_only_another_symptom_is_news(tmp_path, before, after, verdict):
    run = Run(night(after), tmp_path, night(before), fail_on="new")
    assert (run.verdict, run.exit_code) == (verdict, int(verdict == "FAILED"))
    assert Run(night(after), tmp_path, night(before)).exit_code == int(bool(after))


def test_no_baseline_excuses_a_lost_check_an_error_or_a_night_without_a_pass(tmp_path):
    def exit_code(now, baseline):
        return Run(now, tmp_path, baseline, fail_on="new").exit_code

    assert exit_code(night(X18), None) == 1
    assert exit_code(night("", name="test_renamed"), night(X18)) == 1
    assert exit_code(night(X18, status="error"), night(X18, status="error")) != 0
    dead = night(X18)
    del dead.tests[0]
    assert exit_code(dead, dead) == 1
    unbuilt = RunResult({"target": "arm64"}, [], 1, "it does not compile")
    assert exit_code(unbuilt, unbuilt) == 1


@pytest.mark.parametrize(
    ("message", "changes", "status"),
    [
        (X18, {}, "xfail"),
        (X18_ELSEWHERE, {"release": "6.10.0-rc1"}, "xfail"),
        (X18, {"release": "6.12.117+deb13-cloud"}, "xfail"),
        (X18, {"release": "6.13"}, "fail"),
        # YAML would read 6.10 as the number 6.1.
        (X18, {"release": "6.9.3"}, "fail"),
        (X18, {"name": "test_regs_too[a]"}, "fail"),
        (X18, {"status": "error"}, "error"),
        (X19, {}, "fail"),
        (X18_AND_SP, {}, "fail"),
        (X18.replace("\n", "; also wrong: sp\n"), {}, "fail"),
        ("", {}, "xpass"),
        ("", {"release": "7.0"}, "pass"),
    ],
)
def test_an_entry_takes_its_own_check_symptom_and_kernels_only(known, message, changes, status):
    result = judged_again(night(message, **changes), known())
    assert result.tests[1].status == status
    assert bool(result.exit_code) == (status in ("fail", "error"))


def test_an_entry_that_no_longer_fails_is_reported(cli, known, tmp_path, capsys):
    known()
    write_results(night(""), tmp_path)
    assert cli("report", tmp_path, "--known", tmp_path / "known.yaml") == 0
    assert "test_regs[a] is listed as known, but no longer fails: x18" in capsys.readouterr().out
    by_chance = known(LIST + "    sometimes: true\n")
    assert judged_again(night(""), by_chance).tests[1].status == "pass"


def test_a_draft_accepts_the_run_that_wrote_it_and_no_other_symptom(tmp_path):
    write_draft([night(X18_AND_SP)], tmp_path / "draft.yaml")
    draft = read_known([tmp_path / "draft.yaml"])
    codes = [judged_again(night(m), draft).exit_code for m in (X18_AND_SP, X18_ELSEWHERE, X19)]
    assert codes == [0, 0, 1]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("    link: https://example.org/1\n", "", "'link' is missing"),
        ("{from: 6.10, to: 6.12}", "{}", "give `from`, `to` or both"),
        ("6.10", "7.1", "`from` is after `to`"),
        ("6.10", "v6", "expected a version"),
        ("[test_regs]", "[]", "at least one check"),
        ("symptom:", "symptoms:", "symptoms"),
    ],
)
def test_a_wrong_entry_is_named(known, old, new, complaint):
    with pytest.raises(InputError, match=rf"known\.yaml.*{complaint}"):
        known(LIST.replace(old, new))


def test_the_page_leads_with_the_news_and_shows_one_bug_once(tmp_path):
    def many(news):
        result = night(news)
        result.tests += [CheckResult(f"test_old[{n}]", "fail", message=X18) for n in range(40)]
        return result

    page = as_page([Run(many(X19), tmp_path, many(""), fail_on="new")])
    assert re.findall(r"<h3>user register (\w+).*?(\d+) cases?<", page) == [
        ("x19", "1"),
        ("x18", "40"),
    ]
    assert page.index("New failures") < page.index("Failures that the baseline has too")


@pytest.mark.parametrize("edited", [False, True])
def test_kcidb_names_the_git_tree_and_the_running_kernel(tmp_path, edited):
    result = night("")
    git = {"url": "https://example.org/linux.git", "branch": "perf/core", "commit": "a" * 40}
    result.inputs["kernel"] |= {**git, "config": "defconfig", "edited": edited}
    document = json.loads(as_kcidb([Run(result, tmp_path)]))
    kcidb_io.schema.V5_3.validate(document)
    (checkout,), (build,) = document["checkouts"], document["builds"]
    assert (checkout["git_repository_url"], checkout["git_repository_branch"]) == (
        git["url"],
        "perf/core",
    )
    assert checkout.get("git_commit_hash") == (None if edited else "a" * 40)
    assert (build["config_name"], build["misc"]["release"]) == ("defconfig", "6.12.9-amd64")
