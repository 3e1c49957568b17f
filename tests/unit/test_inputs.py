# SPDX-License-Identifier: GPL-2.0-only
import pytest

from harness.build.runner import first_diagnostic
from harness.core import installer
from harness.core.errors import HostError, InputError
from harness.core.paths import PROJECT_DATA
from harness.core.yamlfile import load_yaml
from harness.inputs.choice import KernelChoice
from harness.inputs.kconfig import dropped_options, merge_fragments
from harness.inputs.patches.topics import load_topic, topic_names
from harness.inputs.targets import load_target
from harness.inputs.variant import resolve_variant


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_fragments_merge_in_order_however_they_were_saved(tmp_path, encoding):
    text = '# note\r\nCONFIG_A=y\r\n# CONFIG_B is not set\r\nCONFIG_C="x # y"  '
    (tmp_path / "f").write_bytes(text.encode(encoding))
    config = merge_fragments([tmp_path / "f", "CONFIG_A=n"])
    assert config == {"CONFIG_A": "n", "CONFIG_B": "n", "CONFIG_C": '"x # y"'}
    assert dropped_options(config, {"CONFIG_B": "y"}) == ["CONFIG_B", "CONFIG_C"]


def test_a_stray_line_in_a_fragment_is_named(tmp_path):
    (tmp_path / "f").write_text("CONFIG_A=y\nKASAN\n")
    with pytest.raises(InputError, match="f:2: expected CONFIG_NAME=value"):
        merge_fragments([tmp_path / "f"])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("  console:", "  consle:", r"mine.yaml:\d+: kernel.consle: unknown key"),
        ("[arm64, arm32]", "[mips]", r"mine.yaml:4: abis: there is no ABI 'mips'"),
        ("format: 1", "format: 2", r"mine.yaml:2: format: this release reads formats up to 1"),
        ("abis: [", "abis: [[", r"mine.yaml:\d+: not valid YAML"),
    ],
)
def test_an_error_in_a_target_names_file_line_and_key(tmp_path, monkeypatch, old, new, problem):
    (tmp_path / "targets").mkdir()
    text = (PROJECT_DATA / "targets/arm64.yaml").read_text()
    (tmp_path / "targets/mine.yaml").write_text(text.replace(old, new))
    monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))
    with pytest.raises(InputError, match=problem):
        load_target("mine")


@pytest.mark.parametrize("name", topic_names())
def test_without_keeps_the_base_and_drops_the_rest(name):
    topic = load_topic(name)
    everything = resolve_variant(KernelChoice()).patches
    dropped = [*topic.change(), *topic.layer("fixes")]
    without = resolve_variant(KernelChoice(without=(name,)))
    assert without.patches == [patch for patch in everything if patch not in dropped]
    assert without.topics[name] == {"change": "none", "fixes": False}


def test_a_mailed_folder_with_no_text_is_an_error(tmp_path):
    with pytest.raises(InputError, match="has no file TOPIC"):
        resolve_variant(KernelChoice(mailed=tmp_path))


def test_a_compile_error_shows_its_first_diagnostic():
    error = "a.c:3:1: error: no\n    3 | oops\n      | ^~~~"
    assert first_diagnostic(f"  CC a.o\n{error}\nb.c:1:1: error: later\nmake: Error 1") == error


def test_a_system_without_apt_is_told_what_is_missing(monkeypatch):
    monkeypatch.setattr(installer.platform, "freedesktop_os_release", lambda: {"ID": "fedora"})
    with pytest.raises(HostError, match="equivalents of Debian's flex bison"):
        installer.install(["flex", "bison"])


@pytest.mark.parametrize(
    ("release", "tried"),
    [
        ({"ID": "debian", "VERSION_ID": "12"}, True),
        ({"ID": "debian", "VERSION_ID": "13"}, True),
        ({"ID": "debian"}, False),
        ({"ID": "ubuntu", "ID_LIKE": "debian", "VERSION_ID": "24.04"}, False),
        ({"ID": "fedora", "VERSION_ID": "43"}, False),
        ({"ID": "arch"}, False),
    ],
)
def test_an_install_line_is_given_only_where_it_was_tried(monkeypatch, release, tried):
    monkeypatch.setattr(installer.platform, "freedesktop_os_release", lambda: release)
    line = installer.install_line(["flex", "bison"])
    assert line.endswith("install -y --no-install-recommends --no-remove flex bison") == tried
    assert line.endswith("Debian's flex bison, or use our Containerfile") != tried


def test_a_link_error_shows_the_linkers_reason():
    said = "ld: a.o: relocation can not be used\nld: bad value\ncollect2: error: ld returned 1"
    assert first_diagnostic(f"  CC a.o\n  LD a\n{said}\nmake: Error 1") == said


def test_a_yaml_file_has_a_limit(tmp_path):
    (tmp_path / "large.yaml").write_text("- item\n" * 400_000)
    with pytest.raises(InputError, match="refusing a YAML file of more than 2 MiB"):
        load_yaml(tmp_path / "large.yaml")
