# SPDX-License-Identifier: GPL-2.0-only
"""The files of images/plugin/ stand on one header, and none uses a file above it."""

import re
import subprocess

from harness.build.qemu import build_qemu, qemu_tree
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.targets import load_target

SOURCES = sorted(PROJECT_DATA.glob("images/plugin/*.c"))
HEADER = PROJECT_DATA / "images/plugin/plugin.h"


def output_of(*argv):
    return subprocess.check_output(argv, text=True)


def test_every_file_includes_the_shared_header_alone():
    for path in (HEADER, *SOURCES):
        included = re.findall(r'#include "(.*)"', path.read_text())
        assert included == ([] if path == HEADER else [HEADER.name]), path.name


def test_a_file_uses_only_those_before_it_in_the_header(tmp_path):
    store = Store()
    qemu = build_qemu(store, qemu_tree(store), load_target("x86-cet"))
    glib = output_of("pkg-config", "--cflags", "glib-2.0").split()
    subprocess.run(["gcc", "-c", *glib, f"-I{qemu.parent}", *SOURCES], cwd=tmp_path, check=True)

    def symbols(name, kind):
        return set(output_of("nm", "-gj", kind, tmp_path / f"{name}.o").split())

    shared = re.findall(r"^/\* (\w+)\.c\b", HEADER.read_text(), re.M)
    architectures = [path.stem for path in SOURCES if "\nARCHITECTURE(" in path.read_text()]
    layers = [*shared, *architectures, "cpu-log"]
    assert sorted(layers) == sorted(path.stem for path in SOURCES)
    above = set()
    for name in reversed(layers):
        assert not symbols(name, "--undefined-only") & above, f"{name}.c uses a file above it"
        above |= symbols(name, "--defined-only")
    assert "write_record" in above
