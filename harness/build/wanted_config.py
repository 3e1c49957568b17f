# SPDX-License-Identifier: GPL-2.0-only
"""The options to build a kernel with, where they are not simply the target's.

A user's whole .config gets the least that a guest needs. An older kernel goes without the options
that it cannot have, and their checks skip there. It gets what the others depended on in its day.
"""

from pathlib import Path

from harness.arch import architecture
from harness.core.errors import InputError
from harness.core.paths import PROJECT_DATA
from harness.core.progress import say
from harness.inputs.choice import KernelChoice
from harness.inputs.kconfig import Config, merge_fragments, read_whole, with_architecture
from harness.inputs.targets import Target

# Explore asks for these, and does without them in an older source.
_EXTRAS_SINCE = {"CONFIG_MEM_ALLOC_PROFILING": (6, 10)}
# For an option, one that it needs and tinyconfig lacks, and the first Linux where that is not so.
_NEEDED_UNTIL = {
    "CONFIG_KPROBES": ("CONFIG_MODULES", (6, 10)),
    "CONFIG_BPF_JIT": ("CONFIG_MODULES", (6, 10)),
    # tinyconfig's SLOB rules out KASAN, and searches its lists so long that it passes for a hang.
    "CONFIG_PERF_EVENTS": ("CONFIG_SLUB", (6, 2)),
}
# Before this, x86's PVH entry can call instrumented code while KASAN has no shadow yet, and reset.
_PVH_WITH_KASAN_SINCE = 7, 3
# What the build runs or links with, by the option that makes it do so.
_PACKAGES = {
    "CONFIG_DEBUG_INFO_BTF": ("pahole", "libelf-dev"),
    "CONFIG_MODULE_SIG": ("openssl", "libssl-dev"),
    "CONFIG_SYSTEM_TRUSTED_KEYRING": ("libssl-dev",),
    "CONFIG_KERNEL_ZSTD": ("zstd",),
    "CONFIG_KERNEL_LZ4": ("lz4",),
}
# Files of the tree that the config was made in. Without a line, each gets kconfig's default.
_NAME_FILES = (
    "CONFIG_SYSTEM_TRUSTED_KEYS CONFIG_SYSTEM_REVOCATION_KEYS CONFIG_SYSTEM_BLACKLIST_HASH_LIST"
    " CONFIG_MODULE_SIG_KEY CONFIG_INITRAMFS_SOURCE CONFIG_EXTRA_FIRMWARE"
    " CONFIG_UNUSED_KSYMS_WHITELIST CONFIG_BOOT_CONFIG_EMBED_FILE"
)
_USUAL_FILES = ('""', '"certs/signing_key.pem"')
# No added option gets round these.
_OBSTACLES = {
    "CONFIG_CPU_BIG_ENDIAN": "the guest's programs are little-endian",
    "CONFIG_LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY": "it keeps perf from reading registers",
}


def read_whole_config(path: Path, target: Target) -> tuple[Config, Config]:
    """The user's options, and those that must hold beside them. What that changes is said."""
    theirs = read_whole(path)
    marker = architecture(target.abi.registers).option
    if theirs.get(marker) != "y":
        raise InputError(
            f"--config: {path} has no {marker}=y, so it is not a whole .config for {target.name}."
            " A fragment goes to --kconfig, and a defconfig through `make olddefconfig` first"
        )
    for name, reason in _OBSTACLES.items():
        if theirs.get(name) == "y":
            raise InputError(f"--config: {path} has {name}=y, which cannot work: {reason}")
    required = merge_fragments(
        with_architecture([PROJECT_DATA / "kconfigs/required.config"], target.abi.kbuild_arch)
    )
    files = [name for name in _NAME_FILES.split() if theirs.get(name, '""') not in _USUAL_FILES]
    changes = [
        *(
            f"  {name}={value}, in place of {theirs.get(name, 'n')}"
            for name, value in required.items()
            if theirs.get(name, "n") != value
        ),
        *(f"  no {name}, since it names a file of another tree" for name in files),
    ]
    heading = f"{path} needs these changes, which are made in a copy:"
    say("\n".join([heading, *changes]) if changes else f"{path} needs no change")
    return {name: value for name, value in theirs.items() if name not in files}, required


def packages_for_config(config: Config) -> list[str]:
    return [
        name for option, names in _PACKAGES.items() if config.get(option) == "y" for name in names
    ]


def for_its_series(
    base: Config, config: Config, series: tuple[int, ...], target: Target, choice: KernelChoice
) -> Config:
    """CONFIG, fitted. What the user has asked for beside their BASE stays, and must hold."""
    since = architecture(target.abi.registers).options_since
    asked = merge_fragments(with_architecture(choice.kconfigs, target.abi.kbuild_arch))
    late = {name for name, first in since.items() if series < first} - asked.keys()
    late |= {name for name, first in _EXTRAS_SINCE.items() if series < first}
    needed = {
        other: "y"
        for name, (other, end) in _NEEDED_UNTIL.items()
        if config.get(name) == "y" and series < end
    }
    fitted = needed | {name: value for name, value in config.items() if name not in late}
    has_both = all((base | config).get(name) == "y" for name in ("CONFIG_PVH", "CONFIG_KASAN"))
    if has_both and series < _PVH_WITH_KASAN_SINCE and "CONFIG_PVH" not in asked:
        fitted["CONFIG_PVH"] = "n"
    return fitted
