# SPDX-License-Identifier: GPL-2.0-only
import pytest

from harness import KernelChoice
from harness.build.wanted_config import for_its_series
from harness.inputs.kconfig import merge_fragments
from harness.inputs.targets import load_target


@pytest.mark.parametrize(
    ("target", "series", "asked", "lost", "gained"),
    [
        ("arm64", "6.1", "", "ARM64_GCS ARM_PMUV3", "MODULES SLUB"),
        ("arm64", "6.9", "", "ARM64_GCS", "MODULES"),
        ("arm64", "6.17", "", "ARM64_GCS", ""),
        ("arm64", "6.17", "ARM64_GCS=y", "", ""),
        ("arm64", "7.0", "KASAN=y", "", ""),
        ("x86-cet", "6.1", "", "X86_USER_SHADOW_STACK PROC_MEM_ALWAYS_FORCE", "MODULES SLUB"),
        ("x86-cet", "6.6", "", "PROC_MEM_ALWAYS_FORCE", "MODULES"),
        ("x86-cet", "6.6", "MODULES=n", "PROC_MEM_ALWAYS_FORCE", ""),
        ("x86-cet", "6.6", "KPROBES=n BPF_JIT=n", "PROC_MEM_ALWAYS_FORCE", ""),
        ("x86-cet", "6.12", "", "", ""),
    ],
)
def test_an_older_kernel_is_asked_for_what_it_can_have(target, series, asked, lost, gained):
    def options(names):
        return {f"CONFIG_{name}" for name in names.split()}

    target, choice = load_target(target), KernelChoice(kconfigs=tuple(options(asked)))
    config = merge_fragments([*target.kconfigs, *choice.kconfigs])
    fitted = for_its_series({}, config, tuple(map(int, series.split("."))), target, choice)
    kept = {name: value for name, value in config.items() if name not in options(lost)}
    assert fitted == kept | dict.fromkeys(options(gained), "y")


@pytest.mark.parametrize(
    ("series", "base", "asked", "pvh"),
    [
        ((6, 18), {}, ("CONFIG_KASAN=y",), "n"),
        ((6, 1), {"CONFIG_KASAN": "y"}, (), "n"),
        ((7, 3), {}, ("CONFIG_KASAN=y",), "y"),
        ((6, 1), {}, (), "y"),
        ((6, 1), {}, ("CONFIG_KASAN=y", "CONFIG_PVH=y"), "y"),
    ],
)
def test_kasan_is_entered_through_pvh_only_where_that_boots(series, base, asked, pvh):
    target, choice = load_target("x86-cet"), KernelChoice(kconfigs=asked)
    config = merge_fragments([*target.kconfigs, *asked])
    assert for_its_series(base, config, series, target, choice)["CONFIG_PVH"] == pvh
