# SPDX-License-Identifier: GPL-2.0-only
"""The perf tool, static, from the tree under test."""

import shutil
from pathlib import Path

from harness.build.runner import recipe
from harness.build.toolchain import toolchain_identity
from harness.build.tree import SourceTree
from harness.core.errors import KernelError
from harness.core.store import Store
from harness.inputs.targets import Abi, Target

# Every optional library is off, so that the result does not depend on what the host has.
_WITHOUT = (
    "LIBELF LIBDW LIBUNWIND LIBTRACEEVENT JEVENTS LIBPYTHON LIBPERL LIBBPF LIBLLVM LIBNUMA LIBPFM4"
    " LIBCRYPTO LIBCAP LIBZSTD LZMA ZLIB SLANG CAPSTONE DEMANGLE JVMTI SDT SHELLCHECK RUST"
    " LIBBABELTRACE BABELTRACE2 LIBDEBUGINFOD AIO PERF_READ_VDSO32 PERF_READ_VDSOX32"
)
_OPTIONS = [*(f"NO_{name}=1" for name in _WITHOUT.split()), "BUILD_BPF_SKEL=0", "WERROR=0"]


def build_perf(store: Store, tree: SourceTree, target: Target, abi: Abi) -> Path:
    def make(entry: Path) -> None:
        with (
            tree.checked_out(target.name) as source,
            recipe(store, entry, f"build perf for {abi.name}", 580, KernelError) as runner,
        ):
            objects = source / f".build-perf-{abi.name}"
            stamp = objects / "perfproof-toolchain"
            # perf's makefiles do not notice a new compiler.
            if stamp.exists() and stamp.read_text() != str(toolchain):
                shutil.rmtree(objects)
            objects.mkdir(exist_ok=True)
            stamp.write_text(str(toolchain))
            variables = [f"O={objects}", f"ARCH={abi.kbuild_arch}", f"CROSS_COMPILE={abi.prefix}"]
            flags = ["LDFLAGS=-static", "EXTRA_CFLAGS=-O1 -g0"]
            runner.make(
                ["-f", "Makefile.perf", *variables, *flags, *_OPTIONS, objects / "perf"],
                source / "tools/perf",
            )
            runner.run([f"{abi.prefix}strip", "-o", entry / "perf", objects / "perf"], source)

    toolchain = toolchain_identity(abi)
    inputs = {
        "source": tree.part_ids("tools", "scripts", "Makefile"),
        "toolchain": toolchain,
        "recipe": Path(__file__),
    }
    return store.get(f"perf-{abi.name}", inputs, make) / "perf"
