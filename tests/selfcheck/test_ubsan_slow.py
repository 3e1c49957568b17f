# SPDX-License-Identifier: GPL-2.0-only
"""UBSan where it costs a whole kernel build, or a second clang."""

import json
import shutil
import subprocess
import sys

import pytest

from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.inputs.targets import target_names
from harness.inputs.targets.packages import ensure_packages

INPUTS = PROJECT_DATA / "tests/system/inputs/ubsan"
NEWEST_CHECKS = ["-O1", "-fsanitize=function,local-bounds,builtin,implicit-bitfield-conversion"]
NEWEST_CHECKS += ["-fno-sanitize=object-size,array-bounds", "-fno-sanitize-trap=local-bounds"]


def perfproof(*arguments):
    argv = [sys.executable, "-m", "harness", *map(str, arguments)]
    return subprocess.run(argv, input="", capture_output=True, text=True, check=False)


def errors(text):
    return [line for line in text.splitlines() if "runtime error:" in line]


@pytest.mark.parametrize("target", target_names())
def test_a_kernel_with_the_fragment_passes_the_suite_and_reports_a_bad_shift(target, tmp_path):
    kernel = ["--kconfig", PROJECT_DATA / "kconfigs/ubsan.config"]
    kernel += ["--patch", INPUTS / "shift-on-demand.patch"]
    suite = perfproof("test", target, *kernel, "--out", tmp_path / "suite")
    assert suite.returncode == 0, suite.stdout[-5000:] + suite.stderr[-5000:]

    checks = INPUTS / "checks_with_ubsan.py"
    assert perfproof("test", target, *kernel, "--out", tmp_path, "--", checks).returncode == 1
    tests = {t["name"]: t for t in json.loads((tmp_path / "results.json").read_text())["tests"]}
    assert (tests["test_defined"]["status"], tests["test_undefined"]["status"]) == ("pass", "fail")
    assert "shift exponent 40 is too large" in tests["test_undefined"]["message"]


@pytest.fixture(scope="module")
def said_by_llvm(tmp_path_factory):
    """LLVM's runtime, on the host: it needs llvm-symbolizer to name a function."""
    ensure_packages(["clang-22", "libclang-rt-22-dev", "llvm"])
    program = tmp_path_factory.mktemp("llvm") / "program"
    flags = ["-g", "-fsanitize=undefined", *NEWEST_CHECKS]
    capture(["clang-22", *flags, INPUTS / "new-clang-kinds.c", "-o", program])
    done = capture([program], env={"UBSAN_SYMBOLIZER_PATH": shutil.which("llvm-symbolizer")})
    assert len(errors(done.stderr.decode())) == int(done.stdout)
    return errors(done.stderr.decode())


@pytest.mark.parametrize("abi", ["arm64", "arm32", "x86-64", "i386"])
def test_the_newest_clangs_checks_read_as_with_its_own_runtime(said_by_llvm, abi):
    flags = [f"--cflag={flag}" for flag in NEWEST_CHECKS]
    done = perfproof("ubsan", abi, INPUTS / "new-clang-kinds.c", "--cc", "clang-22", *flags)
    assert done.returncode == 1, done.stderr
    assert errors(done.stderr) == said_by_llvm
