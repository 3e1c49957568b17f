# SPDX-License-Identifier: GPL-2.0-only
import os
import shutil
import subprocess
import sys

import pytest

from harness.core.errors import InputError
from harness.core.pruning import keep_within_limit, parse_size
from harness.core.store import Store

MIB = 1 << 20


def cache(*arguments, status=0):
    argv = [sys.executable, "-m", "harness", "cache", *arguments]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def left_by_an_earlier_run(store, name, used_at):
    (folder := store.root / name).mkdir()
    (folder / "data").write_bytes(os.urandom(MIB))
    (lease := store.root / f"locks/{name.replace('/', '-')}.lease").touch()
    os.utime(lease, (used_at, used_at))
    return folder


def in_use(store):
    return store.get("busy", {}, lambda entry: (entry / "data").write_bytes(os.urandom(MIB)))


def test_sizes_are_shown_by_kind(store):
    for name in (f"store/kernel-arm64-{'a' * 20}", f"store/kernel-arm64-{'b' * 20}", "work/linux"):
        left_by_an_earlier_run(store, name, 1)
    _, kernels, work, total = cache().splitlines()
    assert kernels.split()[:3] + kernels.split()[-1:] == ["2.0", "MiB", "2", "store/kernel-arm64"]
    assert work.endswith("work/linux")
    assert total == f"3.0 MiB in {store.root}; the limit is 20.0 GiB"


def test_the_oldest_goes_first_and_what_is_in_use_stays(store, tmp_path):
    new, old = (left_by_an_earlier_run(store, *a) for a in (("store/a", 2), ("work/b", 1)))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/file").write_bytes(os.urandom(MIB))
    (old / "link").symlink_to(tmp_path / "mine")
    busy = in_use(store)
    assert cache("prune").startswith("Removed 0.0 KiB")
    assert cache("prune", "--to", "2.5M") == "Removed 1.0 MiB; 2.0 MiB is left.\n"
    assert (old.exists(), new.exists()) == (False, True)
    assert "Another run is using store/busy" in cache("prune", "--to", "0")
    assert (new.exists(), store.find("busy", {})) == (False, busy)
    assert (tmp_path / "mine/file").exists()


def test_a_build_ends_within_the_limit(store):
    old, busy = left_by_an_earlier_run(store, "store/a", 1), in_use(store)
    cache("limit", "1.5M")
    assert "not 'lots'" in cache("limit", "lots", status=2)
    keep_within_limit(store)
    assert (old.exists(), busy.exists()) == (False, True)


def test_only_what_perfproof_made_is_pruned(store):
    ours = left_by_an_earlier_run(store, "work/linux", 1)
    names = "work/thesis/a", "store/photos/a", f"store/a-{'0' * 20}/a", "logs/linux.log", "work/a"
    for name in names:
        (store.root / name).parent.mkdir(exist_ok=True)
        (store.root / name).write_text("mine")
    assert cache("prune", "--to", "0") == "Removed 1.0 MiB; 0.0 KiB is left.\n"
    assert [(store.root / name).read_text() for name in names] == ["mine"] * len(names)
    assert not ours.exists()


def test_a_copied_entry_is_pruned_with_its_log_unless_a_file_was_added(store, tmp_path):
    made = in_use(Store(tmp_path / "other"))
    plain, added = (store.root / "store" / f"{name}-{'0' * 20}" for name in "ab")
    for entry in plain, added:
        shutil.copytree(made, entry)
        store.log_path(entry).touch()
    (added / "notes.txt").write_text("mine")
    cache("prune", "--to", "0")
    assert [*store.root.glob("store/*"), *store.root.glob("logs/*")] == [
        added,
        store.log_path(added),
    ]


def test_what_a_killed_build_or_prune_left_is_pruned(store):
    for suffix in ".partial", ".77.removed":
        left_by_an_earlier_run(store, "store/a", 1).rename(store.root / f"store/a{suffix}")
    cache("prune", "--to", "0")
    assert not list(store.root.glob("store/*"))


def test_a_build_stops_at_a_stranger_s_file(store):
    (mine := store.root / "work/busybox/mine.c").parent.mkdir()
    mine.write_text("mine")
    for _ in range(2):
        with pytest.raises(InputError, match=f"{mine} is in the way"), store.scratch("busybox"):
            pass
    entry = in_use(store)
    (entry / "data").rename(entry / "data.mine")
    with pytest.raises(InputError, match=r"data\.mine is in the way"):
        in_use(store)
    assert (mine.exists(), (entry / "data.mine").exists()) == (True, True)


def test_a_scratch_folder_of_ours_is_emptied(store):
    (store.work_folder("busybox") / "left.o").touch()
    with store.scratch("busybox") as folder:
        assert not any(folder.iterdir())


def test_another_tool_s_limit_is_not_replaced(store):
    (store.root / "limit").write_text("ulimit -n 1024")
    assert f"{store.root}/limit: expected a size" in cache("limit", "1G", status=2)
    assert (store.root / "limit").read_text() == "ulimit -n 1024"


@pytest.mark.parametrize(("text", "size"), [("0", 0), ("2g", 2 << 30), ("1.5 MiB\r\n", 3 << 19)])
def test_a_size_is_read(text, size):
    assert parse_size(text, "--to") == size


@pytest.mark.parametrize("text", ["", "20", "-1G", "1e9G", "G", "infG"])
def test_what_is_not_clearly_a_size_is_refused(text):
    with pytest.raises(InputError, match="--to: expected a size"):
        parse_size(text, "--to")
