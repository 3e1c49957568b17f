# SPDX-License-Identifier: GPL-2.0-only
"""These tests use the real cache, and real kernels."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.build.artifacts import build_target
from harness.core.paths import PROJECT_DATA
from harness.guest.guest import Evidence
from harness.guest.pool import GuestPool
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target


@pytest.fixture
def perfproof(tmp_path):
    """Run the command in an empty folder, and require an exit status."""

    def run(*arguments, status=0, **options):
        argv = [sys.executable, "-m", "harness", *map(str, arguments)]
        options = {"input": "", "text": True, "cwd": tmp_path, "timeout": 3000, **options}
        done = subprocess.run(argv, capture_output=True, check=False, **options)
        assert done.returncode == status, f"{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        assert "Traceback" not in str(done.stderr)
        return done

    return run


@pytest.fixture
def results(tmp_path):
    """The tests of a results.json below that folder, by name."""

    def read(folder="out"):
        document = json.loads((tmp_path / folder / "results.json").read_text())
        return {test["name"]: test for test in document["tests"]}

    return read


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parent / "inputs"


@pytest.fixture(scope="session")
def guest_on(tmp_path_factory):
    """guest_on(target) is a shared guest of the pinned kernel."""
    pools = {}

    def get(name):
        folder = tmp_path_factory.mktemp(name)
        if name not in pools:
            pools[name] = GuestPool(
                build_target(load_target(name), KernelChoice()), folder / "console"
            )
        return pools[name].shared("default", Evidence(folder))

    yield get
    for pool in pools.values():
        pool.close()


@pytest.fixture
def tiny_suite(tmp_path, monkeypatch, inputs):
    """Makes it arm64's suite, and gives its file."""
    text = (PROJECT_DATA / "targets/arm64.yaml").read_text()
    (tmp_path / "targets").mkdir()
    (tmp_path / "targets/arm64.yaml").write_text(text.replace("[common, arm64]", "[test_tiny.py]"))
    (tmp_path / "tests/kernel").mkdir(parents=True)
    (tmp_path / "tests/kernel/test_tiny.py").write_text((inputs / "checks_tiny.py").read_text())
    monkeypatch.setenv("PERFPROOF_PATH", str(tmp_path))
    monkeypatch.setenv("PERFPROOF_VERIFY_SAMPLES", "50")
    monkeypatch.setenv("EXPECTED_SAMPLES", "50")
    return tmp_path / "tests/kernel/test_tiny.py"
