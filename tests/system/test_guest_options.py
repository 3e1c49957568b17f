# SPDX-License-Identifier: GPL-2.0-only
"""--env, --fetch, --append, --memory and --smp."""

import json
import os

import pytest

MAKE = "mkdir -p d/e; echo $V > d/e/f; ln d/e/f d/g; ln -s /etc d/link; cp /bin/actor-arm32 p"


def test_a_variable_stays_text(perfproof):
    value = "a b='$HOME' `x`"
    done = perfproof(
        "run", "arm64", "--env", f"A={value}", "--env", "B=", "--", "printenv", "A", "B"
    )
    assert done.stdout == f"{value}\n\n"


def test_files_come_back_after_a_failure(perfproof, tmp_path):
    fetches = (f"--fetch={path}" for path in ("d/", "absent", "/root/p", "/proc/version"))
    argv = "sh", "-c", f"{MAKE}; exit 3"
    done = perfproof("run", "arm64", "--env", "V=1", *fetches, "--", *argv, status=3)
    assert [(tmp_path / name).read_text() for name in ("d/e/f", "d/g")] == ["1\n"] * 2
    assert (tmp_path / "version").read_text().startswith("Linux version")
    assert os.access(tmp_path / "p", os.X_OK)
    assert not os.path.lexists(tmp_path / "d/link")
    assert "/root/d/link is left out" in done.stderr
    assert "cannot copy /root/absent" in done.stderr


def test_a_fetch_keeps_what_it_replaces(perfproof, tmp_path):
    (tmp_path / "keep.txt").write_text("mine")
    argv = "run", "arm64", "--fetch", "keep.txt", "--", "sh", "-c", ": >keep.txt; exit 1"
    assert "what it held is in keep.txt.~1~" in perfproof(*argv, status=1).stderr
    assert [(tmp_path / name).read_text() for name in ("keep.txt", "keep.txt.~1~")] == ["", "mine"]


def test_a_fetch_stays_in_the_current_folder(perfproof, tmp_path):
    for name in ("here/d", "outside"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "here/d/e").symlink_to("../../outside")
    argv = "run", "arm64", "--fetch", "d", "--", "sh", "-c", MAKE
    assert "leads out of" in perfproof(*argv, cwd=tmp_path / "here", status=125).stderr
    assert not any((tmp_path / "outside").iterdir())


@pytest.mark.parametrize("command", ["shell", "verify"])
def test_the_other_commands_take_them_too(perfproof, tmp_path, command):
    options, script = ("--env", "V=7", "--fetch", "f", "--smp", "3"), "echo $V $(nproc) > f"
    rest = ("--", "sh", "-c", f"{script}; spin-arm64") if command == "verify" else ()
    perfproof(command, "arm64", *options, *rest, input=script)
    assert (tmp_path / "f").read_text() == "7 3\n"


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_another_machine(perfproof, tmp_path, target):
    (tmp_path / "test_machine.py").write_text(
        "def test_machine(guest):\n"
        "    assert guest.run('nproc').text == '4\\n'\n"
        "    assert ' a.b=\"c, d\"' in guest.run('cat', '/proc/cmdline').text\n"
        "    assert 650_000 < int(guest.run('free').text.split()[7]) < 768 << 10\n"
    )
    machine = "--smp", "4", "--memory", "0.75G", "--append", 'a.b="c, d"'
    perfproof("test", target, *machine, "--out", "out", "--", "test_machine.py")
    result = json.loads((tmp_path / "out/results.json").read_text())
    assert [result["inputs"][key] for key in ("smp", "memory_mib")] == [4, 768]
    assert "--memory=768 --smp=4" in result["tests"][0]["repeat"]


@pytest.mark.slow
def test_a_run_does_not_reuse_another_machines_snapshot(perfproof):
    for options, count in (((), 2), (("--smp", "1"), 1), ((), 2)):
        assert perfproof("run", "arm64", *options, "--", "nproc").stdout == f"{count}\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("verify arm64 --env A -- true", "expected NAME=VALUE"),
        ("verify arm64 --fetch a/x --fetch b/x -- true", "would both become ./x"),
        ("verify arm64 --fetch / -- true", "a file or folder below /"),
        ("verify arm64 --smp 5 -- true", "CONFIG_NR_CPUS=5"),
        ("test arm64 --memory 2", "a size from 192M to 64G"),
        ("test arm64 --append quiet", "another word than quiet"),
        ("test arm64 --smp 1", "cannot use --smp 1"),
    ],
)
def test_a_bad_value_is_named(perfproof, arguments, complaint):
    assert complaint in perfproof(*arguments.split(), status=2).stderr


def test_a_command_gets_the_kernels_own_throttle_and_a_check_a_fixed_rate(perfproof, guest_on):
    command = "cat", "/proc/sys/kernel/perf_cpu_time_max_percent"
    assert perfproof("run", "x86-cet", "--", *command).stdout == "25\n"
    assert guest_on("x86-cet").run(*command).text == "0\n"
