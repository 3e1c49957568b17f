# SPDX-License-Identifier: GPL-2.0-only
"""A compiler's warning stops no build, but fails a test. ubsan/ tests the guest's programs."""

import subprocess

from harness.build.artifacts import build_target
from harness.build.plugin import build_plugin
from harness.build.programs import build_program
from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.core.store import Store
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target
from harness.inputs.targets.programs import Program

TARGET = load_target("x86-cet")


def test_a_warning_stops_no_build(tmp_path):
    source = tmp_path / "src/new.c"
    source.parent.mkdir()
    source.write_text("#warning next year's\nint main(void) { return 0; }\n")
    store = Store(tmp_path / "cache")
    assert build_program(store, Program("new", TARGET.abi, (source,))).exists()
    qemu = build_target(TARGET, KernelChoice()).qemu
    assert build_plugin(store, qemu, source.parent, "new").exists()


def test_the_plugins_and_ubsans_runtime_have_no_warning():
    qemu = build_target(TARGET, KernelChoice()).qemu
    glib = capture(["pkg-config", "--cflags", "glib-2.0"]).stdout.decode().split()
    patterns = ("plugin/*.c", "coverage/*.c", "ubsan/linux.c")
    sources = [path for pattern in patterns for path in PROJECT_DATA.glob(f"images/{pattern}")]
    flags = ["-fsyntax-only", "-Wall", "-Wextra", *glib, f"-I{qemu.parent}"]
    done = subprocess.run(["gcc", *flags, *sources], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
