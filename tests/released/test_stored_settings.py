# SPDX-License-Identifier: GPL-2.0-only
"""The target and topic files of each release, which users copy and edit, open whole."""

import re

import pytest
import yaml

from harness import load_target
from harness.bugs.lists import read_list
from harness.inputs.patches.topics import load_topic


@pytest.fixture
def written(each_release, monkeypatch):
    """Each file of the release that matches, with what it says. It hides today's."""
    monkeypatch.setenv("PERFPROOF_PATH", str(each_release))
    return lambda pattern: {p: yaml.safe_load(p.read_text()) for p in each_release.glob(pattern)}


def test_a_target_keeps_every_value(written):
    files = written("targets/*.yaml")
    assert len(files) == 2
    for path, then in files.items():
        target, kernel, qemu = load_target(path.stem), then["kernel"], then["qemu"]
        assert (target.title, target.events) == (then["title"], then["events"])
        assert [abi.name for abi in target.abis] == then["abis"]
        assert [file.stem for file in target.kconfigs] == kernel["kconfigs"]
        assert (target.console, list(target.cmdline)) == (kernel["console"], kernel["cmdline"])
        assert (target.qemu_system, target.machine) == (qemu["system"], qemu["machine"])
        assert list(target.qemu_devices) == qemu["devices"]
        assert list(target.qemu_arguments) == qemu.get("arguments", [])
        root = path.parents[1]
        assert list(target.workloads) == [root / f"images/{n}.yaml" for n in then["workloads"]]
        own = [folder for folder in target.suite if folder.is_relative_to(root)]
        assert own == [root / "tests/kernel" / name for name in then["suite"]]
        assert list(target.cpus) == list(qemu["cpus"])
        for name, entry in qemu["cpus"].items():
            entry = {"model": entry} if isinstance(entry, str) else entry
            assert target.cpu(name).model == entry["model"]
            assert target.cpu(name).has >= set(entry.get("has", ()))


def test_a_topic_keeps_every_value(written):
    files = written("patches/linux/*/topic.yaml")
    assert len(files) == 4
    for path, then in files.items():
        topic, mailed = load_topic(path.parent.name), then["mailed"]
        assert (topic.folder, topic.title) == (path.parent, then["title"])
        assert (topic.target, topic.author) == (then["target"], mailed.get("author", ""))
        assert topic.message_id == mailed.get("message_id", "")
        assert list(topic.mailed_replaces) == mailed.get("replaces", [])
        assert set(topic.fails_without.values()) == set(then["fails_without"].values())
        assert set(topic.fails_with_mailed.values()) == set(
            mailed.get("expected_failures", {}).values()
        )
        assert topic.change()


def test_the_known_list_of_the_manual_accepts_its_failure(manual, tmp_path):
    text = re.search(r"^format: 1\nfailures:\n.*?(?=^```)", manual, re.M | re.S)[0]
    (tmp_path / "known.yaml").write_text(text)
    (entry,) = read_list(tmp_path / "known.yaml")
    assert "test_user_registers" in entry.checks
    assert entry.fits("user register x18: expected 0x1, got 0x2", {})
    assert not entry.fits("user register x17: expected 0x1, got 0x2", {})


def test_the_released_list_of_older_kernels_bugs_keeps_every_entry(release):
    path = release / "known/upstream.yaml"
    written = yaml.safe_load(path.read_text())["failures"]
    for then, now in zip(written, read_list(path), strict=True):
        assert (set(then["checks"]) <= set(now.checks), now.link) == (True, then["link"])
        assert now.fits(then["symptom"].replace("#", "1"), {})
