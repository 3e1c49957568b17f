# SPDX-License-Identifier: GPL-2.0-only
"""The guest's shell (BusyBox) and SSH server (Dropbear)."""

import shutil
from pathlib import Path

from harness.build.runner import recipe
from harness.build.tarball import unpack
from harness.build.toolchain import toolchain_identity
from harness.core.errors import HostError
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.inputs.kconfig import dropped_options, format_config, read_config
from harness.inputs.sources import fetch, load_source
from harness.inputs.targets import Abi

_SYSTEM = PROJECT_DATA / "images/system"
_DROPBEAR_WITHOUT = (
    "zlib harden syslog lastlog utmp utmpx wtmp wtmpx loginfunc pututline pututxline"
)


def build_busybox(store: Store, abi: Abi) -> Path:
    """An entry with `busybox`, `busybox_unstripped` and `busybox.links`, its applets' paths."""
    source, fragment = load_source("busybox"), _SYSTEM / "busybox.config"

    def make(entry: Path) -> None:
        tarball = fetch(store, source)
        with (
            store.scratch(f"busybox-{abi.name}") as folder,
            recipe(store, entry, f"build BusyBox for {abi.name}", 2600) as runner,
        ):
            unpack(tarball, folder)
            variables, env = [f"CROSS_COMPILE={abi.prefix}"], {"KCONFIG_NOTIMESTAMP": "1"}
            runner.make([*variables, "allnoconfig"], folder, env)
            requested, config = read_config(fragment), folder / ".config"
            config.write_text(format_config(read_config(config) | requested))
            runner.make([*variables, "oldconfig"], folder, env)
            if dropped := dropped_options(requested, read_config(config)):
                raise HostError(f"BusyBox dropped requested options: {', '.join(dropped)}")
            runner.make([*variables, "busybox", "busybox.links"], folder, env)
            for name in ("busybox", "busybox_unstripped", "busybox.links"):
                shutil.copy(folder / name, entry)

    inputs = {"source": source.pin, "config": fragment, **_common_inputs(abi)}
    return store.get(f"busybox-{abi.name}", inputs, make)


def build_dropbear(store: Store, abi: Abi) -> Path:
    source, options, shim = load_source("dropbear"), _SYSTEM / "dropbear.h", _SYSTEM / "no-socket.c"

    def make(entry: Path) -> None:
        tarball = fetch(store, source)
        with (
            store.scratch(f"dropbear-{abi.name}") as folder,
            recipe(store, entry, f"build Dropbear for {abi.name}", 1000) as runner,
        ):
            unpack(tarball, folder)
            shutil.copy(options, folder / "localoptions.h")
            compiler = f"{abi.prefix}gcc"
            runner.run([compiler, "-O2", "-c", shim], folder)
            without = [f"--disable-{name}" for name in _DROPBEAR_WITHOUT.split()]
            configure = ["./configure", f"--host={abi.triple}", "--enable-static", *without]
            runner.run(
                [*configure, "--enable-bundled-libtom", f"CC={compiler}", "CFLAGS=-O2"], folder
            )
            runner.make(["PROGRAMS=dropbear", "LIBS=no-socket.o -lutil", "dropbear"], folder)
            runner.run([f"{abi.prefix}strip", "-o", entry / "dropbear", "dropbear"], folder)

    inputs = {"source": source.pin, "files": [options, shim], **_common_inputs(abi)}
    return store.get(f"dropbear-{abi.name}", inputs, make) / "dropbear"


def _common_inputs(abi: Abi) -> dict[str, object]:
    return {"toolchain": toolchain_identity(abi), "recipe": Path(__file__)}
