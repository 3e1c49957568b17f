# SPDX-License-Identifier: GPL-2.0-only
"""The nightly workflow's own steps, in a fresh Debian root. It needs root, and actionlint."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from harness.build.git import Repository
from harness.build.tarball import import_tarball
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.request import RunRequest
from harness.inputs.sources.network import debian_mirrors
from harness.inputs.targets.packages import ensure_packages
from harness.suite.step import run_as_step

WORKFLOW = PROJECT_DATA / ".github/workflows/nightly.yml"
TARGETS = ("arm64", "x86-cet")
# How this machine reaches its mirrors.
NETWORK_FILES = ("etc/resolv.conf", "etc/hosts", "usr/local/share/ca-certificates")
NETWORK_VARIABLES = re.compile(r"PIP_(CERT|INDEX_URL)|(https?|no)_proxy")


class Runner:
    """What GitHub does around the steps. SAVED stands for its caches."""

    def __init__(self, root, saved, variables):
        self.root, self.saved, self.variables = root, saved, variables
        self.failed = []

    def run(self, job):
        self.environment = {k: v for k, v in os.environ.items() if NETWORK_VARIABLES.fullmatch(k)}
        self.environment |= job["env"] | self.variables
        self.environment |= {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "GITHUB_OUTPUT": "/out"}
        (self.root / "workspace").mkdir()
        for step in job["steps"]:
            if self.failed and "!cancelled()" not in step.get("if", ""):
                continue
            if "run" in step:
                self.shell(step["name"], step["run"])
            else:
                action = re.search(r"(\w+)(-artifact)?@", step["uses"])[1]
                getattr(self, action)(step["with"].get("path", "").split())

    def shell(self, name, script):
        (self.root / "step").write_text(script)
        jail = ["unshare", "--pid", "--kill-child", "--mount-proc", f"--root={self.root}"]
        with (self.root / "steps.log").open("ab") as log:
            argv = [*jail, "--wd=/workspace", "sh", "-e", "/step"]
            if subprocess.run(argv, env=self.environment, stdout=log, stderr=log).returncode:
                self.failed.append(name)

    def checkout(self, _):
        subprocess.run(["git", "clone", "-q", PROJECT_DATA, self.root / "workspace"], check=True)

    def restore(self, patterns):
        copy(patterns, self.saved, self.root)

    def save(self, patterns):
        copy(patterns, self.root, self.saved)

    def upload(self, patterns):
        copy(patterns, self.root / "workspace", self.saved / "artifact")


def copy(patterns, source, destination):
    for path in (path for pattern in patterns for path in source.glob(pattern.lstrip("/"))):
        place = destination / path.relative_to(source)
        place.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, place, dirs_exist_ok=True)
        else:
            shutil.copy2(path, place)


def publish(tarball, path):
    path.parent.mkdir(exist_ok=True)
    repository = Repository(path)
    repository.create()
    tree = import_tarball(repository, tarball, "make a git repository")
    commit = repository.git(["-c", "user.name=-", "-c", "user.email=", "commit-tree", "-m.", tree])
    repository.git(["update-ref", "refs/heads/master", commit])


def test_actionlint_has_no_complaint():
    assert shutil.which("actionlint"), "put actionlint in PATH; conda-forge has it"
    subprocess.run(["actionlint", WORKFLOW], check=True)


def test_a_night_on_an_older_kernel(tmp_path, release, assert_as_recorded):
    ensure_packages(["debootstrap"])
    root, saved = tmp_path / "root", tmp_path / "saved"
    bootstrap = ["debootstrap", "--variant=minbase", "bookworm", root, debian_mirrors()[0]]
    subprocess.run(bootstrap, stdout=subprocess.DEVNULL, check=True)
    copy(NETWORK_FILES, Path("/"), root)
    publish(release("6.19.14"), root / "srv/linux.git")
    # The night before left a baseline, and QEMU.
    for target in TARGETS:
        baseline = saved / "var/cache/baseline" / target
        run_as_step(RunRequest(target, checks=("test_interrupt_registers_alone",)), baseline)
    copy(["store/qemu-*"], Store().root, saved / "var/cache/perfproof")

    runner = Runner(root, saved, {"KERNEL_URL": "file:///srv/linux.git", "KERNEL_REF": "master"})
    runner.run(yaml.safe_load(WORKFLOW.read_text())["jobs"]["judge"])

    log = (root / "steps.log").read_text(errors="replace")
    assert runner.failed == ["Judge it"], log[-3000:]
    assert "newly fails" in log
    assert "build QEMU for" not in log
    night = saved / "artifact/results/nightly"
    for name in ("junit.xml", "results.ktap", "kcidb.json", "report.html"):
        assert (night / name).stat().st_size
    for target in TARGETS:
        assert_as_recorded(night / target, "6.19.14", target)
        results = (night / target / "results.json").read_text()
        assert (saved / "var/cache/baseline" / target / "results.json").read_text() == results
        assert "test_long_run_against_the_cpu" in results
    assert len(list(saved.glob("var/cache/ccache/*/*/*R"))) > 1000, "ccache was not used"
    assert list(saved.glob("var/cache/perfproof/store/binutils-*"))
    assert not list(saved.glob("var/cache/perfproof/store/kernel-*"))
