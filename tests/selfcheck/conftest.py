# SPDX-License-Identifier: GPL-2.0-only
"""Older releases of Linux, and what the suites find in them."""

import json

import pytest

from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.sources import Source, fetch

# Debian's tarballs, from bookworm, trixie and trixie-backports.
RELEASES = {
    "6.1.176": "9aad4025973feea3f0d978e82ab7db97d8d5ce3f59fcc6b1f316153d66e3a504",
    "6.12.117": "77cf7a48a73aeaa7cf4f94cb6d17f8fe545bf33a5dd8a56d6428db3a54645c74",
    "6.16.3": "1224ed87406c28766f98872242620e77a1a93a6d9ae5c0cefecc2ac6754e29ce",
    "6.18.15": "fdf4c4d487c95b17a41cb38003faef86669e532a44fe702eb31a3390b6a60cca",
    "6.19.14": "435c5aca648c981855babecd78fb81b80d15e25b03130ad9d18e116d4bfe0a07",
}
# The known bugs that these releases show, and our patched kernel does not.
SKID = {"skid-shows-the-kernel"}
SNAPSHOTS = {"snapshot-has-wrong-entries", "snapshot-is-stale", "snapshot-overwrites-branches"}
BUGS = {
    ("6.16.3", "arm64"): SKID,
    ("6.16.3", "x86-cet"): SKID | SNAPSHOTS | {"x86-doubled-caller"},
    ("6.19.14", "arm64"): SKID,
    ("6.19.14", "x86-cet"): SKID | SNAPSHOTS | {"precise-flags"},
}


@pytest.fixture(scope="session")
def release():
    def tarball(version):
        site = "https://cdn.kernel.org/pub/linux/kernel/v6.x"
        source = Source(
            f"linux_{version.replace('.', '_')}",
            version,
            f"pool/main/l/linux/linux_{version}.orig.tar.xz",
            RELEASES[version],
            f"{site}/linux-{version}.tar.xz",
            checksums=f"{site}/sha256sums.asc",
        )
        return fetch(Store(), source)

    return tarball


@pytest.fixture(scope="session")
def assert_as_recorded():
    def compare(folder, version, target):
        assert f"Linux version {version}" in (folder / "console.log").read_text(errors="replace")
        tests = json.loads((folder / "results.json").read_text())["tests"]
        # What the checks of the system call itself find in these releases is not on record.
        sources = "".join(path.read_text() for path in PROJECT_DATA.glob("tests/kernel/*abi/*.py"))
        tests = [test for test in tests if f"def {test['name'].partition('[')[0]}(" not in sources]
        # Nor is what random scenarios find.
        tests = [test for test in tests if not test["name"].startswith("explore")]
        skips = {test["message"] for test in tests if test["status"] == "skip"}
        assert all(reason.startswith("this kernel") for reason in skips)
        assert target == "arm64" or any("has no register ssp" in reason for reason in skips)
        assert sum(test["status"] == "pass" for test in tests) > 100
        assert [test["message"] for test in tests if test["status"] in ("fail", "error")] == []
        met = {bug for test in tests if test["status"] == "xfail" for bug in test["bugs"]}
        assert met & set().union(*BUGS.values()) == BUGS[version, target]

    return compare
