# SPDX-License-Identifier: GPL-2.0-only
"""Kernels and compilers as users bring them. Each case is a full kernel build.

Linux 6.19.14 and CC="ccache gcc" are in test_workflow.py.
"""

import json
import os
import subprocess
import sys

import pytest

from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.kconfig import read_config
from harness.inputs.targets.packages import ensure_packages


def judge(out, target, *options, status=0, **environment):
    """Run the suite, and return the config of its kernel."""
    argv = [sys.executable, "-m", "harness", "test", target, *options, "--out", out]
    assert subprocess.run(argv, env={**os.environ, **environment}).returncode == status
    results = json.loads((out / "results.json").read_text())
    return read_config(Store().root / "store" / results["inputs"]["entries"][0] / "config")


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_an_older_kernel_fails_only_for_its_own_bugs(tmp_path, release, assert_as_recorded, target):
    judge(tmp_path, target, "--kernel", release("6.16.3"), status=1)
    assert_as_recorded(tmp_path, "6.16.3", target)


def test_llvm_with_kasan(tmp_path):
    """KASAN also makes this the slow but healthy kernel that must not time out."""
    # Debian 12's plain `clang` is too old for the pinned kernel.
    ensure_packages(["clang-22", "lld-22", "llvm-22"])
    fragment, path = PROJECT_DATA / "kconfigs/kasan.config", os.environ["PATH"]
    config = judge(
        tmp_path, "arm64", "--kconfig", fragment, LLVM="1", PATH=f"/usr/lib/llvm-22/bin:{path}"
    )
    assert (config["CONFIG_CC_IS_CLANG"], config["CONFIG_LD_IS_LLD"]) == ("y", "y")
    console = (tmp_path / "console.log").read_text(errors="replace")
    assert "KernelAddressSanitizer initialized" in console
