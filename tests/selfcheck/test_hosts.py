# SPDX-License-Identifier: GPL-2.0-only
"""The Containerfile's steps in a fresh Debian 13 root, then both make targets from a new clone.

It needs root, and micromamba for GCC 15.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.core.paths import PROJECT_DATA
from harness.inputs.sources.network import debian_mirrors
from harness.inputs.targets.packages import ensure_packages

# How this machine reaches its mirrors.
NETWORK_FILES = ("etc/resolv.conf", "etc/hosts", "usr/local/share/ca-certificates")
NETWORK_VARIABLES = re.compile(r"PIP_(CERT|INDEX_URL)|SSL_CERT_FILE|(https?|no)_proxy")
CODENAMES = {"docker.io/library/debian:13": "trixie"}
GCC_15 = "/opt/gcc-15"
# conda-forge has no compiler for 32-bit Arm.
REPLACED = ("x86_64-linux-gnu", "i686-linux-gnu", "aarch64-linux-gnu")


class Container:
    """What an engine does for each instruction."""

    def __init__(self, root):
        self.root, self.folder, self.command = root, "/", None
        self.environment = {k: v for k, v in os.environ.items() if NETWORK_VARIABLES.fullmatch(k)}
        self.environment |= {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"}

    def build(self):
        for line in (PROJECT_DATA / "Containerfile").read_text().splitlines():
            if line and not line.startswith("#"):
                instruction, _, rest = line.partition(" ")
                getattr(self, instruction)(rest)

    def FROM(self, image):
        ensure_packages(["mmdebstrap", "bubblewrap", "debian-archive-keyring"])
        release = [CODENAMES[image], self.root, debian_mirrors()[0]]
        subprocess.run(["mmdebstrap", "--quiet", "--variant=minbase", *release], check=True)
        for name in NETWORK_FILES:
            subprocess.run(["cp", "-rL", "--parents", f"/{name}", self.root], check=True)

    def ENV(self, setting):
        self.environment.update([setting.split("=", 1)])

    def COPY(self, paths):
        source, destination = paths.split()
        clone = ["git", "clone", "-q", "--no-local", PROJECT_DATA / source, self.path(destination)]
        subprocess.run(clone, check=True)

    def WORKDIR(self, folder):
        self.folder = folder

    def RUN(self, line):
        self.run(shlex.split(line))

    def CMD(self, words):
        self.command = json.loads(words)

    def path(self, name):
        return self.root / name.lstrip("/")

    def run(self, argv):
        mounts = ["--bind", self.root, "/", "--dev", "/dev", "--proc", "/proc"]
        # An engine gives a container neither of these.
        limits = ["--cap-drop", "CAP_SYS_ADMIN", "--cap-drop", "CAP_SYS_PTRACE", "--unshare-pid"]
        jail = ["bwrap", *limits, "--die-with-parent", *mounts, "--chdir", self.folder]
        log = self.root.with_suffix(".log")
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            done = subprocess.run([*jail, *argv], env=self.environment, **streams)
        assert done.returncode == 0, log.read_text(errors="replace")[-3000:]


def install_gcc_15(container):
    assert shutil.which("micromamba"), "put micromamba in PATH; Debian 13 has no GCC 15"
    home = container.path(GCC_15)
    packages = [f"gcc_impl_linux-{cpu}=15" for cpu in ("64", "aarch64")]
    where = ["--prefix", home, "--relocate-prefix", GCC_15, "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "-qy", *where, *packages], check=True)
    # These would put the environment's libraries in each program's search path.
    for specs in home.glob("lib/gcc/*/*/specs"):
        specs.unlink()
    for triple in REPLACED:
        (home / "debian" / triple).mkdir(parents=True)
        for tool in ("as", "ld"):
            (home / "debian" / triple / tool).symlink_to(f"/usr/bin/{triple}-{tool}")
    # It has no 32-bit libgcc.
    for file in container.root.glob("usr/lib/gcc-cross/i686-linux-gnu/*/*.[ao]"):
        shutil.copy(file, home / "debian/i686-linux-gnu")
    for name in ("cc", "gcc", *(f"{triple}-gcc" for triple in REPLACED)):
        shutil.copy(Path(__file__).with_name("inputs") / "gcc-15", home / "debian" / name)
    container.environment["PATH"] = f"{GCC_15}/debian:{container.environment['PATH']}"


@pytest.mark.parametrize("gcc", [14, 15])
def test_both_targets_pass_on_debian_13(tmp_path, gcc):
    container = Container(tmp_path / "root")
    container.build()
    if gcc == 15:
        install_gcc_15(container)
    container.run(container.command)

    for target in ("arm64", "x86-cet"):
        (folder,) = container.path(container.folder).glob(f"results/{target}-*")
        assert re.search(rf"Linux version .*gcc.*\) {gcc}\.", (folder / "console.log").read_text())
        statuses = [t["status"] for t in json.loads((folder / "results.json").read_text())["tests"]]
        assert set(statuses) <= {"pass", "xfail"}
        assert statuses.count("pass") > 500
    shutil.rmtree(container.root)
