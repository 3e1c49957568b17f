# SPDX-License-Identifier: GPL-2.0-only
"""The suites on real releases that stand in for the pins."""

import functools
import http.server
import json
import re
import subprocess
import threading
from pathlib import Path

import pytest
import yaml

from harness.build.artifacts import build_target
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.choice import KernelChoice
from harness.inputs.sources import Source, fetch, load_pin, network
from harness.inputs.sources.releases import stable_version
from harness.inputs.sources.stand_in import note_stand_in
from harness.inputs.targets import load_target

# The SHA-256 is that of Debian's signed source package. Our patches need less context in each.
QEMU = Source(
    "qemu",
    "11.1.1",
    "pool/main/q/qemu/qemu_11.1.1+ds.orig.tar.xz",
    "0b1376e75dbe3e2fea4e408f8669f88a723f419f36a5b7d74cc6a4cfe07e4f5e",
    url="",
    snapshot="https://snapshot.debian.org/file/9633de273d1f490bace13017db2905d8e31e9795",
)
LINUX = Source(
    "linux",
    "7.3.4",
    "pool/main/l/linux/linux_7.3.4.orig.tar.xz",
    "9894ebada187044287613061502d9131dfd600ea4cd03f7028541d7cf44000df",
    url="",
    snapshot="https://snapshot.debian.org/file/527c2ecd449a9bea31c650c0aef2e819841456d4",
)


class _Mirror(http.server.BaseHTTPRequestHandler):
    """Sends every request on to the machine's own mirror, but has lost one file."""

    def __init__(self, mirror, lost, asked, *arguments):
        self.mirror, self.lost, self.asked = mirror, lost, asked
        super().__init__(*arguments)

    def do_GET(self):
        self.asked.append(self.path)
        if self.path == f"/{self.lost}":
            self.send_error(404)
        else:
            self.send_response(302)
            self.send_header("Location", self.mirror.rstrip("/") + self.path)
            self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def lose(tmp_path, monkeypatch):
    """lose(NAME, VERSION) pins a release that no origin has, and lists what the mirror is asked."""
    started = []

    def lose(name, version):
        pin, asked = load_pin(name), []
        lost = pin.debian_path.replace(pin.version, version)
        handler = functools.partial(_Mirror, network.debian_mirrors()[0], lost, asked)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        # With these addresses it is another pin to the cache, so ordinary runs never see its note.
        pins = yaml.safe_load((PROJECT_DATA / "sources.yaml").read_text())
        pins[name]["version"], pins[name]["debian"]["path"] = version, lost
        pins[name]["snapshot"] = {"url": f"{url}/{lost}"}
        pins[name]["upstream"] = {"url": f"{url}/{lost}", "sha256": "0" * 64}
        (tmp_path / "sources.yaml").write_text(yaml.safe_dump(pins))
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/apt-get").write_text(f"#!/bin/sh\necho {url}/ stable\n")
        (tmp_path / "bin/apt-get").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
        monkeypatch.setenv("no_proxy", "127.0.0.1", prepend=",")
        monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))
        monkeypatch.delenv(f"PERFPROOF_{name.upper()}_TARBALL", raising=False)
        started.append((server, load_pin(name).stand_in_note))
        return asked

    yield lose
    for server, note in started:
        note.unlink(missing_ok=True)
        server.shutdown()
        server.server_close()


def make(goal, name, version, *settings):
    """The results of a run that passed, and said that this release stood in."""
    argv = ["make", goal, *settings]
    done = subprocess.run(argv, cwd=PROJECT_DATA, capture_output=True, text=True)
    print(done.stderr, done.stdout[-3000:])
    assert done.returncode == 0
    assert f"Using {name} {version} in place of the pinned {load_pin(name)}" in done.stderr
    path = Path(PROJECT_DATA, re.search(r"^Results: (.+)$", done.stdout, re.M)[1])
    results = json.loads(path.read_text())
    assert any(test["status"] == "pass" for test in results["tests"])
    assert results["inputs"]["stand_ins"][name]["used"] == f"{name} {version}"
    return results


def assert_ran_on_qemu(inputs, version):
    assert inputs["qemu"]["source"] == f"qemu {version}"
    (qemu,) = (Store().root / "store" / inputs["entries"][1]).glob("qemu-system-*")
    assert version in subprocess.check_output([qemu, "--version"], text=True).split()


def stand_in(lose, neighbour, target):
    """As if the search had chosen it: a mirror's index lists a neighbour only for some weeks."""
    # This installs what the build needs, while apt is still the real one.
    build_target(load_target(target), KernelChoice())
    fetch(Store(), neighbour)
    lose(neighbour.name, load_pin(neighbour.name).version)
    note_stand_in(load_pin(neighbour.name), neighbour)


def test_the_mirrors_own_index_gives_a_stand_in_once(lose):
    version = load_pin("qemu").version
    (major, minor), update = stable_version("qemu", version)
    build_target(load_target("x86-cet"), KernelChoice())
    asked = lose("qemu", f"{major}.{minor}.{update + 1}")
    for is_first in (True, False):
        asked.clear()
        artifacts = build_target(load_target("x86-cet"), KernelChoice())
        assert bool(asked) == is_first
        used = stable_version("qemu", artifacts.stand_ins["qemu"]["used"].removeprefix("qemu "))
        assert used.series == (major, minor)


@pytest.mark.parametrize("goal", ["test-x86-cet", "test-arm64", "test-emulator"])
def test_the_qemu_series_passes_on_a_neighbour(lose, goal):
    stand_in(lose, QEMU, "arm64" if goal == "test-arm64" else "x86-cet")
    assert_ran_on_qemu(make(goal, "qemu", QEMU.version)["inputs"], QEMU.version)


def test_the_topics_pass_on_a_neighbour(lose):
    stand_in(lose, LINUX, "x86-cet")
    results = make("test-x86-cet", "linux", LINUX.version)
    assert results["inputs"]["kernel"]["release"].startswith(LINUX.version)
    # This bug is the release's own.
    excused = [t["name"] for t in results["tests"] if "second-refresh" in t["bugs"]]
    assert {name.partition("[")[0] for name in excused} == {"test_refresh_allows_so_many_overflows"}
