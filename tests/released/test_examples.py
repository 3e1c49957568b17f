# SPDX-License-Identifier: GPL-2.0-only
"""The examples of the released manual, as they are written there, on real kernels."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import read_results


@pytest.fixture
def shell(tmp_path):
    """Run a command line in an empty folder, and require that it succeeds."""

    def run(line, **variables):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        where = {"cwd": tmp_path, "env": {**os.environ, "PATH": path, **variables}, "input": ""}
        done = subprocess.run(["sh", "-ec", line], capture_output=True, text=True, **where)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture
def example(manual):
    """The manual's command line that starts so."""
    return lambda start: re.search(rf"^{re.escape(start)}.*", manual, re.M)[0]


@pytest.fixture
def extending(release, tmp_path):
    page = (release / "docs/extending.md").read_text()
    for name, text in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```$", page, re.M | re.S):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)


def statuses(tmp_path):
    (results,) = tmp_path.glob("results/**/results.json")
    return Counter(test.status for test in read_results(results).tests)


@pytest.mark.usefixtures("extending")
def test_the_checks_pass_under_pytest(shell, example, tmp_path):
    shell(example("pytest --perfproof-target=arm64") + " test_reset.py")
    assert statuses(tmp_path) == {"pass": 2}


@pytest.mark.usefixtures("extending")
def test_a_check_passes_on_the_target_files_of_a_release(shell, example, each_release, tmp_path):
    shutil.copytree(each_release / "targets", tmp_path / "stored/targets")
    shell(example("perfproof test arm64 -- test_hold.py"), PERFPROOF_PATH=str(tmp_path / "stored"))
    assert statuses(tmp_path) == {"pass": 1}


@pytest.mark.slow
@pytest.mark.usefixtures("extending")
def test_the_target_passes_and_the_topic_is_proved(shell, manual):
    said = shell(re.search(r"^export PERFPROOF_PATH=.*?(?=^```)", manual, re.M | re.S)[0])
    assert "(project text): proved" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "start", "said"),
    [
        ("aarch64-linux-gnu-gcc", "perfproof run arm64 --copy ./demo", "demo ran"),
        ("aarch64-linux-gnu-gcc -static", "perfproof verify arm64 --copy ./demo", ", 0 wrong"),
        ("gcc -static", "perfproof verify x86-cet --copy ./demo", ", 0 wrong"),
    ],
)
def test_a_program_is_run_and_verified(shell, example, tmp_path, compiler, start, said):
    (tmp_path / "demo.c").write_text(
        "int puts(const char *);\n"
        'int main(void) { for (volatile int i = 0; i < 30000000; i++); puts("demo ran"); }'
    )
    shell(f"{compiler} demo.c -o demo")
    assert said in shell(example(start))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_the_checks_of_the_findings_show_their_bugs(shell, manual, tmp_path, target):
    options = re.findall(rf"^perfproof test {target}( --check \w+)$", manual, re.M)
    shell(f"perfproof test {target}{''.join(options)}")
    assert statuses(tmp_path)["xfail"] >= len(options) / 2 > 0
