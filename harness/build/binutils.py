# SPDX-License-Identifier: GPL-2.0-only
"""An assembler and a linker that write SFrame version 3. Distributions' are older."""

import shutil
from pathlib import Path

from harness.build.runner import recipe
from harness.build.tarball import unpack
from harness.build.toolchain import toolchain_identity
from harness.core.store import Store
from harness.inputs.sources import fetch, load_source
from harness.inputs.targets import Abi

_TOOLS = {"as": "gas/as-new", "ld": "ld/ld-new", "readelf": "binutils/readelf"}
_DISABLED = "nls werror gprof gprofng libctf dependency-tracking"
_WITHOUT = "zstd debuginfod msgpack"


def build_binutils(store: Store, abi: Abi) -> Path:
    """A folder with `as`, `ld` and `readelf`, for the compiler's -B option."""
    source = load_source("binutils")

    def make(entry: Path) -> None:
        tarball = fetch(store, source)
        with (
            store.scratch(f"binutils-{abi.name}") as folder,
            recipe(store, entry, f"build Binutils for {abi.name}", 2350) as runner,
        ):
            unpack(tarball, folder)
            objects = folder / "objects"
            objects.mkdir()
            options = [
                f"--target={abi.triple}",
                *(f"--disable-{name}" for name in _DISABLED.split()),
                *(f"--without-{name}" for name in _WITHOUT.split()),
            ]
            # The tools see a few small files, so their own build time is what counts.
            runner.run(["../configure", *options, "CFLAGS=-O0", "MAKEINFO=true"], objects)
            runner.make(["MAKEINFO=true", "all-gas", "all-ld", "configure-binutils"], objects)
            runner.make(["MAKEINFO=true", "readelf"], objects / "binutils")
            for name, path in _TOOLS.items():
                shutil.copy(objects / path, entry / name)

    inputs = {"source": source.pin, "toolchain": toolchain_identity(), "recipe": Path(__file__)}
    return store.get(f"binutils-{abi.name}", inputs, make)
