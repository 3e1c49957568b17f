# SPDX-License-Identifier: GPL-2.0-only
"""TCG plugins, such as the one that logs the CPU's state."""

from pathlib import Path

from harness.build.runner import recipe
from harness.build.toolchain import toolchain_identity
from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.core.store import Store

_SOURCES = PROJECT_DATA / "images/plugin"
_FLAGS = ["-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-fvisibility=hidden"]


def build_cpu_log_plugin(store: Store, qemu: Path) -> Path:
    return build_plugin(store, qemu, _SOURCES, "cpu-log")


def build_plugin(store: Store, qemu: Path, sources: Path, name: str) -> Path:
    def make(entry: Path) -> None:
        glib = capture(["pkg-config", "--cflags", "glib-2.0"]).stdout.decode().split()
        with recipe(store, entry, f"build the {name} plugin", 1) as runner:
            options = [*_FLAGS, *glib, f"-I{qemu.parent}", "-o", str(entry / f"{name}.so")]
            runner.run(["gcc", *options, *sorted(sources.glob("*.c"))], sources)

    inputs = {
        "sources": sources,
        "header": qemu.with_name("qemu-plugin.h"),
        "toolchain": toolchain_identity(),
        "recipe": Path(__file__),
    }
    return store.get(f"plugin-{name}", inputs, make) / f"{name}.so"
