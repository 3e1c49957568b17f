# SPDX-License-Identifier: GPL-2.0-only
"""The kernels that people run: Debian's, plain Linux, and configs like a distribution's."""

import re
from pathlib import Path

import pytest

from harness import KernelChoice, RunRequest
from harness.core.paths import PROJECT_DATA
from harness.inputs.kconfig import format_config, read_config
from harness.suite.step import run_as_step
from harness.vm.prepare import build_request

TARGETS = ["arm64", "x86-cet"]
OUT = Path("results/real-kernels").resolve()


def judge(name, target, choice, **fields):
    result = run_as_step(RunRequest.from_environment(target, kernel=choice, **fields), OUT / name)
    assert {t.name: t.message for t in result.tests if t.status in ("fail", "error")} == {}
    assert [t.name for t in result.tests if t.known and t.status == "xpass"] == []
    assert (result.exit_code, result.counts()["pass"] > 40) == (0, True)
    return result


@pytest.mark.parametrize(
    ("series", "flavour"),
    [("6.12", "cloud-amd64"), ("7.2", "amd64"), ("7.2", "rt-amd64"), ("7.2", "cloud-arm64")],
)
def test_debians_kernel_is_green_with_the_upstream_list(debian_kernel, series, flavour):
    image, package = debian_kernel(series, flavour)
    target = "arm64" if flavour.endswith("arm64") else "x86-cet"
    choice = KernelChoice(image=image, modules=package)
    result = judge(f"debian-{series}-{flavour}", target, choice, known=(Path("upstream"),))
    assert result.release.endswith(flavour)


def test_the_suite_passes_with_every_indirect_branch_tracked(debian_kernel):
    """Debian builds with CONFIG_X86_KERNEL_IBT, but its retpolines take the calls past the CPU."""
    image, package = debian_kernel("7.2", "amd64")
    choice, known = KernelChoice(image=image, modules=package), (Path("upstream"),)
    result = judge("ibt", "x86-cet", choice, known=known, append=("mitigations=off",))
    assert "Indirect Branch Tracking enabled" in (OUT / "ibt/console.log").read_text(
        errors="replace"
    )
    passed = [test.name for test in result.tests if test.status == "pass"]
    assert all(any(word in name for name in passed) for word in ("kprobe", "get_stack"))


@pytest.mark.parametrize("target", TARGETS)
def test_plain_linux_is_green_with_the_upstream_list(target):
    result = judge(f"plain-{target}", target, KernelChoice(plain=True), known=(Path("upstream"),))
    assert result.inputs["patches"] == []


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("fragment", "sign"),
    [("distro", "page tables? isolation"), ("lockdep", "Lock dependency validator")],
)
def test_the_suite_passes_under_a_shipped_config(target, fragment, sign):
    choice = KernelChoice(kconfigs=(str(PROJECT_DATA / f"kconfigs/{fragment}.config"),))
    assert not judge(f"{fragment}-{target}", target, choice).counts()["skip"]
    console = (OUT / f"{fragment}-{target}/console.log").read_text(errors="replace")
    assert re.search(sign, console)


def test_a_whole_config_gets_what_it_needs_and_skips_what_it_lacks(tmp_path, capfd):
    ours = read_config(build_request(RunRequest("arm64")).config)
    changes = {"CONFIG_VIRTIO_CONSOLE": "n", "CONFIG_KPROBE_EVENTS": "n"}
    (tmp_path / ".config").write_text(format_config(ours | changes))
    result = judge("whole-config", "arm64", KernelChoice(config=tmp_path / ".config"))
    assert "CONFIG_VIRTIO_CONSOLE=y, in place of n" in capfd.readouterr().err
    skips = {test.message for test in result.tests if test.status == "skip"}
    assert skips == {
        f"this kernel has no CONFIG_{name}" for name in ("KPROBE_EVENTS", "DEBUG_INFO_BTF")
    }
