# SPDX-License-Identifier: GPL-2.0-only
import functools
import io
import subprocess
import tarfile

import pytest

from harness.core.paths import PROJECT_DATA

RELEASES = ["4e6309b", "63f910c"]


@pytest.fixture(scope="session")
def files_of(tmp_path_factory):
    """files_of(commit) is a folder with a release, from this repository's history."""

    @functools.cache
    def unpack(commit):
        done = subprocess.run(["git", "archive", commit], cwd=PROJECT_DATA, capture_output=True)
        assert not done.returncode, f"these tests need commit {commit}: run `git fetch --unshallow`"
        folder = tmp_path_factory.mktemp(commit)
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            archive.extractall(folder)
        return folder

    return unpack


@pytest.fixture(scope="session")
def release(files_of):
    return files_of(RELEASES[-1])


@pytest.fixture(params=RELEASES)
def each_release(files_of, request):
    return files_of(request.param)


@pytest.fixture(scope="session")
def manual(release):
    """The text of all its pages."""
    return "".join(page.read_text() for page in (release / "README.md", *release.glob("docs/*.md")))
