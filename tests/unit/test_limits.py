# SPDX-License-Identifier: GPL-2.0-only
"""Small files that stand for huge ones are refused before they fill the disk or the memory."""

import io
import struct
import sys
import tarfile

import pytest

from harness.bugs.matcher import read_known
from harness.build.tree import user_origin
from harness.core import packed
from harness.core.errors import InputError
from harness.core.yamlfile import load_yaml
from harness.inputs.kconfig import read_whole
from harness.inputs.kernel_image import read_kernel_image
from harness.inputs.patches import read_patches
from harness.inputs.targets import load_target
from harness.samples.perfdata import PerfData
from harness.user.root import UserRoot

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIPE_HEADER = b"PERFILE2" + struct.pack("<Q", 16)
ZEROES = zstd.compress(bytes(8 << 20))
GROWS = "more than 4,000 times its size"


@pytest.fixture
def bomb(tmp_path, monkeypatch):
    """START, then 8 GiB of zeroes."""
    monkeypatch.setattr(packed, "_ALWAYS_TAKEN", 1 << 20)

    def save(start=b"", frames=1024):
        (tmp_path / "bomb").write_bytes(zstd.compress(start) + ZEROES * frames)
        return tmp_path / "bomb"

    return save


def as_root(path):
    return UserRoot(path, load_target("arm64"))


def tar_header(size, **pax):
    member = tarfile.TarInfo("top/zeroes")
    member.size, member.pax_headers = size, pax
    return member.tobuf()


@pytest.mark.parametrize(
    ("read", "start", "reason"),
    [
        (PerfData, b"", "not a perf.data file"),
        (PerfData, b"PERFILE2", "0 bytes of events"),
        (as_root, b"", "not a whole tar archive"),
    ],
)
def test_zeroes_are_refused_at_their_header(bomb, read, start, reason):
    with pytest.raises(InputError, match=reason):
        read(bomb(start))


@pytest.mark.parametrize(
    ("read", "start"),
    [
        (PerfData, PIPE_HEADER),
        (as_root, tar_header(1 << 30)),
        (read_kernel_image, b""),
        (read_whole, b""),
        (read_patches, b""),
    ],
    ids=["perf.data", "rootfs", "image", "config", "patch"],
)
def test_zeroes_behind_a_right_header_are_refused(bomb, read, start):
    with pytest.raises(InputError, match=GROWS):
        read(bomb(start, frames=8))


def test_a_tarball_cannot_claim_any_size(bomb, store, tmp_path):
    holes = {"GNU.sparse.size": str(1 << 30), "GNU.sparse.map": "0,0"}
    (tmp_path / "sparse.tar").write_bytes(tar_header(0, **holes) + bytes(1024))
    for path in (tmp_path / "sparse.tar", bomb(tar_header(1 << 30), frames=128)):
        for read in (as_root, lambda path: user_origin(store, path).tree()):
            with pytest.raises(InputError, match=GROWS):
                read(path)


def test_compressed_records_cannot_grow_without_end(bomb, tmp_path):
    body = zstd.compress(struct.pack("<IHH", 68, 0, 1 << 15).ljust(1 << 15, b"\0") * 1024, 19)
    record = struct.pack("<IHH", 81, 0, 8 + len(body)) + body
    (tmp_path / "perf.data").write_bytes(PIPE_HEADER + record * 4)
    with pytest.raises(InputError, match=GROWS):
        PerfData(tmp_path / "perf.data")


def test_a_large_file_that_packs_as_usual_is_taken(bomb):
    content = b"".join(b"%64d" % number for number in range(1 << 16))
    with packed.unpacking(io.BytesIO(zstd.compress(content)), "usual") as file:
        assert file.read() == content


def test_a_known_list_with_many_aliases_is_refused(tmp_path):
    names = ", ".join(f"test_{number}" for number in range(2000))
    entry = f"- &a {{checks: [{names}], symptom: x, link: y}}\n"
    (tmp_path / "known.yaml").write_text("known:\n" + entry + "- *a\n" * 20000)
    with pytest.raises(InputError, match=r"known.yaml:\d\d: refusing aliases"):
        read_known([tmp_path / "known.yaml"])


@pytest.mark.parametrize(
    "text",
    [
        "&a [*a]",
        "- &a0 x\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        f"[&a {'x' * 20000}{', *a' * 200}]",
    ],
    ids=["circle", "doubling", "long text"],
)
def test_no_yaml_grows_through_aliases(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match="refusing aliases that repeat more than 2 MiB"):
        load_yaml(tmp_path / "a.yaml")


def test_a_few_aliases_are_read(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &list [x, y]\nb: *list\n")
    assert load_yaml(tmp_path / "a.yaml")["b"].texts() == ("x", "y")
