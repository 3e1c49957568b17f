# SPDX-License-Identifier: GPL-2.0-only
"""Every form of --patch, judged by the tree that it leads to."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import subprocess
import sys
import tarfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from xopen import xopen

from harness.build.patching import try_patches
from harness.build.tree import SourceTree, user_origin
from harness.core.errors import HostError, InputError
from harness.inputs.choice import KernelChoice
from harness.inputs.patch_names import message_id_in
from harness.inputs.patches import read_patches, write_quilt
from harness.inputs.patches.archive import locate_patch
from harness.inputs.patches.topics import load_topic
from harness.inputs.request import RunRequest
from harness.inputs.variant import further_patches

FROM = b"From mboxrd@z Thu Jan  1 00:00:00 1970\n"
LAST = "three = é " + "long " * 30 + "line"


def diff(old, new):
    return f"diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -1,2 +1,2 @@\n-{old}\n+{new}\n \n"


# Each applies only after the one before it.
STEPS = [diff("zero", "one"), diff("one", "two"), diff("two", LAST)]


def mail(subject, body, cte="8bit", **headers):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.org", subject
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(f"Why.\n\nFrom here on, more.\n---\n{body}-- \n2.39\n", cte=cte)
    return FROM + bytes(message) + b"\n"


def series(cte="8bit", version="v2", **headers):
    return [
        mail(
            f"[PATCH {version} {n}/3] step {n} é",
            text,
            cte,
            Message_ID=f"<{n}.{version}@x>",
            **headers,
        )
        for n, text in enumerate(STEPS, 1)
    ]


def thread():
    answer = {"In_Reply_To": "<0@x>"}
    one, two, three = series(**answer)
    return [
        mail("[PATCH v2 0/3] cover", diff("an", "interdiff"), Message_ID="<0@x>"),
        three,
        mail("Re: [PATCH v2 1/3] step 1", diff("zero", "better"), Message_ID="<r@x>", **answer),
        mail("[PATCH 1/2] step 1 é", diff("zero", "old"), Message_ID="<o1@x>", **answer),
        one,
        mail("[tip: perf/core] step 2", STEPS[1], Message_ID="<t@x>", **answer),
        two,
        two,
    ]


def attached():
    message = EmailMessage()
    message["Subject"] = "[PATCH] all"
    message.set_content("See the files.")
    for text in STEPS:
        message.add_attachment(text.encode(), "application", "octet-stream", filename="x.patch")
    return bytes(message)


def zstd(data):
    packed = io.BytesIO()
    with xopen(packed, "wb", format="zst", threads=0) as file:
        file.write(data)
    return packed.getvalue()


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def notices():
    return [
        mail(f"[tip: perf/core] step {n}", text, In_Reply_To=f"<absent{n}@x>")
        for n, text in enumerate(STEPS)
    ]


WHOLE = "".join(STEPS)
FLOWED = WHOLE.replace("\n \n", "\n\n").replace("long line", "long \nline")
FILES = {
    "diff": WHOLE.encode(),
    "no-prefix": WHOLE.replace(" a/", " ").replace(" b/", " ").encode(),
    "cr": WHOLE.replace("\n", "\r").encode(),
    "utf-16": WHOLE.replace("\n", "\r\n").encode("utf-16"),
    "web": f"[Patch v5 11/18] x\n\n[A Name]\n\nWhy.\n---\n{WHOLE}-- \n2.34.1".encode(),
    "list-footer": f"{WHOLE}\n-------------- next part --------------\n".encode(),
    "eml": mail("[PATCH 2/9] x", WHOLE, "quoted-printable").removeprefix(FROM),
    "flowed": f"Subject: x\nContent-Type: text/plain; format=flowed\n\n{FLOWED}".encode(),
    "attached": attached(),
    "mbox": b"".join(series()),
    "quoted-printable": b"".join(series("quoted-printable")),
    "base64": b"".join(series("base64")),
    "crlf-bom": b"\xef\xbb\xbf" + b"".join(series("quoted-printable")).replace(b"\n", b"\r\n"),
    "gzip": gzip.compress(b"".join(thread())),
    "xz": lzma.compress(WHOLE.encode()),
    "bzip2": bz2.compress(WHOLE.encode()),
    "zstd": zstd(WHOLE.encode()),
    "notices": b"".join(notices()),
    "tar": gzip.compress(tar({f"./v2/{n}.patch": text for n, text in enumerate(thread())})),
    "tar of quilt": tar(
        {
            "q/series": b"b\na\n",
            "q/a": STEPS[2].encode(),
            "q/b": gzip.compress("".join(STEPS[:2]).encode()),
        }
    ),
    "bzip2 -1": bz2.compress(WHOLE.encode(), 1),
}


@pytest.fixture
def linux(tmp_path):
    (tmp_path / "linux/arch").mkdir(parents=True)
    (tmp_path / "linux/Kconfig").touch()
    (tmp_path / "linux/a.c").write_text("zero\n\n")
    return tmp_path / "linux"


@pytest.fixture
def first_line(store, linux):
    def after(path):
        tree = SourceTree(user_origin(store, linux), read_patches(path))
        return tree.read("a.c").decode().removesuffix("\n\n")

    return after


@pytest.fixture
def saved(tmp_path):
    def save(content, name="saved"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", FILES)
def test_a_file_in_any_form(first_line, saved, tmp_path, form):
    assert first_line(saved(FILES[form])) == LAST
    assert first_line(write_quilt(read_patches(tmp_path / "saved"), tmp_path / "again")) == LAST


def test_a_folder_with_a_cover_letter_and_an_old_revision(first_line, saved):
    for number, text in enumerate(thread()):
        folder = saved(text, f"out/{number}.patch").parent
    assert first_line(folder) == LAST


def test_unnumbered_patches_keep_their_order_whatever_their_revisions(first_line, saved):
    for name, tag, text in zip(("1", "2", "10"), ("", " v3", " v2"), STEPS, strict=True):
        folder = saved(mail(f"[PATCH{tag}] {name}", text), f"out/{name}.patch").parent
    assert first_line(folder) == LAST


@pytest.fixture
def history(linux, tmp_path):
    """Runs git in a copy of the tree, which has a commit for each step and an empty one."""
    clone = tmp_path / "clone"

    def git(*arguments):
        argv = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", "-C", clone]
        return subprocess.run([*argv, *arguments], check=True, capture_output=True).stdout

    (linux / "old file").write_bytes(b"binary\0content")
    shutil.copytree(linux, clone)
    git("init")
    git("add", ".")
    for line in ("zero", "one", "two", "two", LAST):
        (clone / "a.c").write_text(f"{line}\n\n")
        git("commit", "--all", "--allow-empty", "-m", f"Re: [PATCH 2/7] {line[:5]}\n\n--- a\n+++ b")
    return git


@pytest.mark.parametrize(
    "options",
    [
        "log -p",
        "log -p --reverse",
        "log -p --color --stat --format=fuller",
        "log -p --oneline",
        "diff --color",
    ],
)
def test_what_git_prints(first_line, saved, history, options):
    assert first_line(saved(history(*options.split(), "HEAD~4..HEAD"))) == LAST


def test_a_deletion_without_its_content(store, linux, saved, history):
    history("rm", "a.c", "old file")
    history("commit", "-m", "Delete")
    patches = read_patches(saved(history("format-patch", "-D", "--stdout", "-1")))

    def outcome():
        origin = user_origin(store, linux)
        return next(try_patches(origin.repository, origin.tree(), patches))

    assert re.match(
        "a.c: it is to be deleted as blob .* the tree has another", outcome().reasons[0]
    )
    (linux / "a.c").write_text(f"{LAST}\n\n")
    tree = SourceTree(user_origin(store, linux), patches)
    assert [tree.read(name) for name in ("a.c", "old file", "Kconfig")] == [None, None, b""]
    for name in ("a.c", "old file"):
        (linux / name).unlink()
    assert outcome().state == "already in the tree"


def test_a_folder_names_what_it_leaves_out(first_line, saved, capsys):
    saved(STEPS[0], "out/1.patch")
    saved(STEPS[1], "out/2.diff.gz")
    saved(zstd(STEPS[2].encode()), "out/3.patch.zst")
    other = saved(diff(LAST, "four"), "out/4.txt")
    assert first_line(other.parent) == LAST
    assert f"{other} is left out" in capsys.readouterr().err


def test_a_maildir(first_line, saved, tmp_path):
    (tmp_path / "mail/tmp").mkdir(parents=True)
    for number, text in enumerate(thread()):
        saved(text.removeprefix(FROM), f"mail/{('cur', 'new')[number % 2]}/17{number}.host:2,S")
    assert first_line(tmp_path / "mail") == LAST


def test_a_patch_from_a_pipe_can_be_used_again(linux, first_line):
    script = "import sys; from harness.inputs.patches.archive import *"
    script += "; print(patch_argument(sys.argv[1]))"
    for name in ("-", "/dev/stdin"):
        done = subprocess.run(
            [sys.executable, "-c", script, name], input=FILES["xz"], capture_output=True
        )
        assert first_line(Path(done.stdout.decode().strip())) == LAST


@pytest.mark.parametrize("name", ["linux.tar.zst", "linux.tar.gz"])
def test_a_kernels_tarball_is_known_by_its_content(store, saved, name):
    packed = zstd(tar({"linux/Kconfig": b"x", "linux/a.c": b"y"}))
    assert SourceTree(user_origin(store, saved(packed, name)), []).read("a.c") == b"y"
    with pytest.raises(InputError, match="not a whole tar archive"):
        SourceTree(user_origin(store, saved(packed[:-30], name)), []).read("a.c")


def test_a_quilt_series(first_line, saved):
    saved(STEPS[0], "q/z")
    saved(diff("two", "one"), "q/y")
    saved(STEPS[2].partition("\n")[2].replace(" a/", " ").replace(" b/", " "), "q/x")
    listing = saved("# a comment\r\nz\r\n\r\ny -R # why\r\nx -p0", "q/series")
    assert first_line(listing) == first_line(listing.parent) == LAST


def test_a_carriage_return_in_the_changed_file_is_kept(first_line, saved):
    assert first_line(saved(diff("zero", "dos\r"))) == "dos\r"


REFUSED = {
    "missing patch 2/3": b"".join(series()[::2]),
    "v3 of the series is missing patch 1/3, 3/3": b"".join([*series(), series(version="v3")[1]]),
    "cannot tell if .*other. replaces .*step 1": b"".join(
        [*series(), mail("[PATCH v2 1/3] other", STEPS[1])]
    ),
    "cannot tell if the single": b"".join([*series(), mail("[PATCH v3] step 2 é", STEPS[1])]),
    "saved:6: hunk 1 of b/a.c is cut short": STEPS[0].removesuffix(" \n"),
    "saved:8: hunk 1 of b/a.c has more lines": STEPS[0] + "+dropped by git\n",
    "did a mailer wrap it": STEPS[2].replace("long line", "long\nline"),
    "binary file is left out": STEPS[0] + "Binary files a/x and b/x differ\n",
    "has no context": "--- a/a.c\n+++ b/a.c\n@@ -1,0 +2 @@\n+where?\n",
    "is a web page": "<!DOCTYPE html><pre>" + STEPS[0],
    "holds no diff": "",
    "cannot read": FILES["gzip"][:-20],
    "more than 64 MiB": gzip.compress(bytes(1 << 20)) * 65,
    "more than 2,000 patches": (FROM + b"Subject: [PATCH] x\n\n" + STEPS[0].encode()) * 2001,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_be_applied_whole_is_refused(saved, reason):
    with pytest.raises(InputError, match=reason):
        read_patches(saved(REFUSED[reason]))


def test_the_limits_hold_for_all_options_together(saved):
    half = saved((FROM + b"Subject: [PATCH] x\n\n" + STEPS[0].encode()) * 1000)
    assert len(further_patches(KernelChoice(patches=(half, half)))) == 2000
    with pytest.raises(InputError, match="more than 2,000"):
        further_patches(KernelChoice(patches=(half, half, saved(STEPS[0], "one"))))


def link(target):
    return (
        "diff --git a/arch/l b/arch/l\nnew file mode 120000\n--- /dev/null\n+++ b/arch/l\n"
        f"@@ -0,0 +1 @@\n+{target}\n\\ No newline at end of file\n"
    )


def test_a_patch_cannot_lead_out_of_the_tree(first_line, saved):
    assert first_line(saved(link("../a.c"))) == "zero"
    for text in (link("../../x"), link("/x"), "--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n"):
        with pytest.raises(InputError, match=r"outside the tree|invalid path"):
            first_line(saved(text))


def test_a_merged_series_is_known_though_its_patches_overlap(store, linux, saved, first_line):
    (linux / "a.c").write_text("two\n\n")
    origin = user_origin(store, linux)
    outcomes = try_patches(origin.repository, origin.tree(), read_patches(saved(FILES["mbox"])))
    assert [o.state for o in outcomes] == ["already in the tree"] * 2 + ["applies"]
    with pytest.raises(InputError, match="already in the tree"):
        first_line(saved(FILES["mbox"]))


def test_apply_names_the_hunk_and_applies_none_of_that_patch(cli, linux, saved, capsys):
    bad = saved(STEPS[0] + "@@ -8,2 +8,2 @@ tail()\n-absent\n+x\n \n", "bad")
    assert cli("apply", "--kernel", linux, "--patch", bad, "--patch", saved(STEPS[0])) == 2
    said = capsys.readouterr().out.splitlines()
    assert said[0] == f"conflicts: {bad}"
    assert said[1] == "    a.c: hunk 2 does not match: @@ -8,2 +8,2 @@ tail()"
    assert said[2].startswith("applies: ")


@pytest.fixture
def archive(site, tmp_path, monkeypatch):
    """Laid out like public-inbox. With no settings of the user's, b4 asks nothing else."""
    root, url = site
    monkeypatch.setenv("PERFPROOF_ARCHIVE", f"{url}/all")
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def publish(message_id, mails):
        (root / "all" / message_id).mkdir(parents=True)
        (root / "all" / message_id / "t.mbox.gz").write_bytes(gzip.compress(b"".join(mails)))

    return publish


def test_a_message_id_stands_for_its_series(archive, first_line):
    archive("2.v2@x", thread())
    assert first_line(locate_patch(Path("<2.v2@x>"))) == LAST
    assert locate_patch(Path("typo@home.patch")) == Path("typo@home.patch")
    with pytest.raises(InputError, match=r"cannot get the mail absent@x: .*404"):
        locate_patch(Path("absent@x"))


@pytest.mark.parametrize(
    ("typed", "message_id"),
    [
        ("Y+a/b//c@host", "Y+a/b//c@host"),
        ("</x@host>", "/x@host"),
        ("https://lore.example.org/all/1-2-a@b.org/T/#u", "1-2-a@b.org"),
        ("https://lore.example.org/r/Y%2Fb%40host", "Y/b@host"),
        ("https://pw.example.org/project/x/patch/1-2@b.org/", "1-2@b.org"),
        ("folder/typo@home.patch", None),
        ("/no/such@file", None),
    ],
)
def test_ways_to_name_a_mail(typed, message_id):
    choice = RunRequest("arm64").with_options({"patches": [typed]}).kernel
    again = RunRequest("arm64").with_options({"patches": choice.arguments()[1:]}).kernel
    assert [message_id_in(each.patches[0]) for each in (choice, again)] == [message_id] * 2


def test_a_message_id_with_a_slash_is_fetched(archive, first_line):
    archive("a/b@x", [mail("[PATCH] x", WHOLE, Message_ID="<a/b@x>")])
    assert first_line(locate_patch(Path("a/b@x"))) == LAST
    with pytest.raises(InputError, match="the URL of a mail"):
        RunRequest("arm64").with_options({"patches": ["https://example.org/x.patch"]})


def test_an_archive_that_breaks_off_is_not_the_user_s_fault(archive):
    archive("cut@x", thread())
    with pytest.raises(HostError, match="cannot get the mail cut@x"):
        locate_patch(Path("cut@x"))


def test_fetch_mailed_takes_one_mail_and_keeps_what_is_there(
    cli, archive, first_line, saved, capsys
):
    topic = load_topic("x86-ssp")
    own = {"Message_ID": f"<{topic.message_id}>", "In_Reply_To": "<0@x>"}
    archive(topic.message_id, [*thread(), mail("[Patch v4 11/13] x", diff("zero", "ssp"), **own)])
    kept = saved("mine", "mailed/lbr-bpf-snapshot.txt")
    assert cli("fetch-mailed", "--out", kept.parent) == 2
    assert first_line(topic.mailed_text(kept.parent)) == "ssp"
    assert {file.name for file in kept.parent.iterdir()} == {kept.name, "x86-ssp.mbox"}
    assert kept.read_text() == "mine"
    assert "sframe-outermost: b4 cannot get" in capsys.readouterr().out
