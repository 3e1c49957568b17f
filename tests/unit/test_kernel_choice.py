# SPDX-License-Identifier: GPL-2.0-only
"""Whole configs, options that exclude each other, and where a git tree comes from."""

import gzip
import subprocess
from pathlib import Path

import pytest

from harness.build.user_tree import git_provenance
from harness.build.wanted_config import read_whole_config
from harness.core.errors import InputError
from harness.core.paths import PROJECT_DATA
from harness.inputs.choice import KernelChoice
from harness.inputs.kconfig import merge_fragments, parse_config, with_architecture
from harness.inputs.targets import load_target
from harness.inputs.variant import resolve_variant

FILE = Path("file")


@pytest.mark.parametrize(
    ("choice", "complaint"),
    [
        (KernelChoice(image=FILE, patches=(FILE,)), "already built, so --patch cannot"),
        (KernelChoice(image=FILE, kconfigs=("CONFIG_X=y",)), "already built, so --kconfig cannot"),
        (KernelChoice(image=FILE, kernel=FILE), "already built, so --kernel cannot"),
        (KernelChoice(modules=FILE), "--modules needs --kernel-image"),
        (KernelChoice(vmlinux=FILE), "--vmlinux needs --kernel-image"),
        (KernelChoice(plain=True, kernel=FILE), "leave one out"),
        (KernelChoice(plain=True, mailed=FILE), "no topic for --mailed"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(choice, complaint):
    with pytest.raises(InputError, match=complaint):
        resolve_variant(choice)


def test_plain_has_only_the_topics_that_are_named():
    assert resolve_variant(KernelChoice(plain=True)).patches == []
    one = resolve_variant(KernelChoice(plain=True, with_topics=("x86-ssp",)))
    assert list(one.topics) == ["x86-ssp"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["text", "proc-config.gz"])
def test_what_a_whole_config_needs_is_said_at_once(tmp_path, capsys, pack):
    (path := tmp_path / ".config").write_bytes(
        pack(
            b"CONFIG_X86_64=y\nCONFIG_PERF_EVENTS=y\nCONFIG_VIRTIO_MMIO=m\nCONFIG_HZ=250\n"
            b'CONFIG_SYSTEM_TRUSTED_KEYS="debian/certs/ca.pem"\n'
        )
    )
    theirs, needed = read_whole_config(path, load_target("x86-cet"))
    said = capsys.readouterr().err
    assert "CONFIG_VIRTIO_MMIO=y, in place of m" in said
    assert "no CONFIG_SYSTEM_TRUSTED_KEYS" in said
    assert "PERF_EVENTS" not in said
    assert (theirs["CONFIG_HZ"], needed["CONFIG_SERIAL_8250"]) == ("250", "y")
    assert "CONFIG_SYSTEM_TRUSTED_KEYS" not in theirs


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("CONFIG_X86_64=y", "no CONFIG_ARM64=y"),
        ("CONFIG_KASAN=y", "A fragment goes to --kconfig"),
        ("CONFIG_ARM64=y\nCONFIG_CPU_BIG_ENDIAN=y", "little-endian"),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, text, complaint):
    (tmp_path / ".config").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_whole_config(tmp_path / ".config", load_target("arm64"))


@pytest.mark.parametrize(("arch", "unwinder"), [("x86", "y"), ("arm64", None)])
def test_a_fragment_has_a_part_for_each_architecture(arch, unwinder):
    config = merge_fragments(with_architecture([PROJECT_DATA / "kconfigs/distro.config"], arch))
    assert (config["CONFIG_MODULES"], config.get("CONFIG_UNWINDER_ORC")) == ("y", unwinder)


def test_a_clone_is_named_without_its_token(tmp_path):
    def git(*arguments):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *arguments], cwd=tmp_path, text=True).strip()

    assert git_provenance(tmp_path, None, "") == {}
    git("init", "--quiet", "--initial-branch=work")
    git("commit", "--quiet", "--allow-empty", "--message=1")
    git("remote", "add", "tip", "https://ci:secret@example.org/tip.git")
    git("config", "branch.work.remote", "tip")
    git("config", "branch.work.merge", "refs/heads/perf/core")
    commit, tree = git("rev-parse", "HEAD", "HEAD^{tree}").split()
    named = {"commit": commit, "branch": "perf/core", "url": "https://example.org/tip.git"}
    assert git_provenance(tmp_path, None, tree) == named
    assert git_provenance(tmp_path, "work", tree) == named
    assert git_provenance(tmp_path, None, "0" * 40) == named | {"edited": True}
    assert git_provenance(tmp_path, commit, tree) == {"commit": commit}


def test_an_option_that_is_unset_with_no_break_spaces():
    line = "# CONFIG_X is not set".replace(" ", "\N{NO-BREAK SPACE}")
    assert parse_config(line, "pasted") == {"CONFIG_X": "n"}
