# SPDX-License-Identifier: GPL-2.0-only
"""Kernels and compilers as users bring them. Most cases are a full kernel build.

Linux 6.19.14 and CC="ccache gcc" are in test_workflow.py.
"""

import json
import os
import subprocess
import sys

import pytest

from harness import KernelChoice
from harness.build.configure import configure
from harness.build.runner import recipe
from harness.build.wanted_config import for_its_series
from harness.core.errors import KernelError
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.explore.builds import CHECKED, ORDINARY, kernel_of
from harness.inputs.kconfig import merge_fragments, read_config
from harness.inputs.targets import load_target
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


@pytest.fixture(scope="module")
def kconfig_of_6_1(release, tmp_path_factory):
    """As much of the source as kconfig reads."""
    source = tmp_path_factory.mktemp("linux")
    files = "*/Kconfig*", "*/Makefile*", "*/scripts/*", "*/configs/*"
    argv = ["tar", "-xf", release("6.1.176"), "--strip-components=1", "--wildcards", *files]
    subprocess.run(argv, cwd=source, check=True)
    return source


@pytest.mark.parametrize("build", [ORDINARY, CHECKED])
@pytest.mark.parametrize("name", ["arm64", "x86-cet"])
def test_linux_6_1_takes_the_config(kconfig_of_6_1, tmp_path, name, build):
    source, target, choice = kconfig_of_6_1, load_target(name), kernel_of(KernelChoice(), build)
    asked = merge_fragments([*target.kconfigs, *choice.kconfigs])
    options = for_its_series({}, asked, (6, 1), target, choice)
    kbuild = ["O=.build", f"ARCH={target.abi.kbuild_arch}", f"CROSS_COMPILE={target.abi.prefix}"]
    with recipe(Store(tmp_path), tmp_path / "entry", "configure", 1, KernelError) as runner:
        configure(runner, source, source / ".build", kbuild, options, f"{name} {build}")
    config = read_config(source / ".build/.config")
    assert (config["CONFIG_KPROBE_EVENTS"], config["CONFIG_BPF_JIT"]) == ("y", "y")
    assert (config.get("CONFIG_KASAN") == "y") == (build == CHECKED)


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
