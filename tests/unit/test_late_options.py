# SPDX-License-Identifier: GPL-2.0-only
import pytest

from harness import KernelChoice
from harness.build.wanted_config import without_late_options
from harness.inputs.kconfig import merge_fragments
from harness.inputs.targets import load_target

GCS = "CONFIG_ARM64_GCS"


@pytest.mark.parametrize(
    ("version", "level", "asked", "lost"),
    [(6, 9, (), {GCS}), (6, 17, (), {GCS}), (6, 17, (f"{GCS}=y",), set()), (7, 0, (), set())],
)
def test_an_older_kernel_is_not_asked_for_what_it_cannot_have(version, level, asked, lost):
    target = load_target("arm64")
    config = merge_fragments(target.kconfigs)
    makefile = f"VERSION = {version}\nPATCHLEVEL = {level}\nSUBLEVEL = 3\n".encode()
    kept = without_late_options(config, makefile, target, KernelChoice(kconfigs=asked))
    assert config.keys() - kept.keys() == lost
