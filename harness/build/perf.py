# SPDX-License-Identifier: GPL-2.0-only
"""The perf tool, static, from the tree under test."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.build.perf_libraries import fetch_perf_libraries
from harness.build.runner import Runner, recipe
from harness.build.toolchain import toolchain_identity
from harness.build.tree import SourceTree
from harness.core.errors import HostError, KernelError
from harness.core.store import Store
from harness.inputs.targets import Abi, Target

# Every optional library is off, so that the result does not depend on what the host has.
_WITHOUT = (
    "LIBELF LIBDW LIBUNWIND LIBTRACEEVENT JEVENTS LIBPYTHON LIBPERL LIBBPF LIBLLVM LIBNUMA LIBPFM4"
    " LIBCRYPTO LIBCAP LIBZSTD LZMA ZLIB SLANG CAPSTONE DEMANGLE JVMTI SDT SHELLCHECK RUST"
    " LIBBABELTRACE BABELTRACE2 LIBDEBUGINFOD AIO PERF_READ_VDSO32 PERF_READ_VDSOX32"
)
# An older perf takes BUILD_BPF_SKEL=0 for a yes.
_OPTIONS = [*(f"NO_{name}=1" for name in _WITHOUT.split()), "BUILD_BPF_SKEL=", "WERROR=0"]
# What the full perf has, each with a function that shows that it was linked in.
_FULL = {
    "LIBELF": "elf_begin",
    "LIBDW": "dwfl_getthread_frames",
    "LIBTRACEEVENT": "tep_alloc",
    "CAPSTONE": "cs_disasm",
    "LIBZSTD": "ZSTD_compressStream",
    "ZLIB": "gzopen",
}


def build_perf(store: Store, tree: SourceTree, target: Target, abi: Abi) -> Path:
    def make(entry: Path) -> None:
        with _building(store, entry, tree, target, f"perf for {abi.name}") as (runner, source):
            objects = _objects(source / f".build-perf-{abi.name}", toolchain_identity(abi))
            options = ["LDFLAGS=-static", "EXTRA_CFLAGS=-O1 -g0", *_OPTIONS]
            _compile(runner, source, objects, abi, options, entry)

    return store.get(f"perf-{abi.name}", _inputs(tree, abi), make) / "perf"


def build_full_perf(store: Store, tree: SourceTree, target: Target, abi: Abi) -> Path:
    """Beside it, `for-tests` has the same with its symbols, and its `tests/shell`."""
    libraries = fetch_perf_libraries(store, abi)
    wanted = {f"NO_{name}=1" for name in _FULL}
    options = [
        f"LDFLAGS=-static -L{libraries}/usr/lib",
        f"EXTRA_CFLAGS=-O1 -isystem {libraries}/usr/include",
        "PKG_CONFIG=pkg-config",
        *(option for option in _OPTIONS if option not in wanted),
    ]
    env = {
        "PKG_CONFIG_SYSROOT_DIR": str(libraries),
        "PKG_CONFIG_LIBDIR": f"{libraries}/usr/lib/pkgconfig",
        "PKG_CONFIG_PATH": "",
    }

    def make(entry: Path) -> None:
        title = f"the full perf for {abi.name}"
        with _building(store, entry, tree, target, title) as (runner, source):
            made_with = [*toolchain_identity(abi), *options]
            objects = _objects(source / f".build-full-perf-{abi.name}", made_with)
            _compile(runner, source, objects, abi, options, entry, env)
            # perf's makefiles only warn of a library that they cannot use.
            linked = (objects / "perf").read_bytes()
            if lacking := [name for name, sign in _FULL.items() if sign.encode() not in linked]:
                raise HostError(f"{title} was built without {', '.join(lacking)}: {runner.log}")
            shutil.copytree(source / "tools/perf/tests/shell", entry / "for-tests/tests/shell")
            shutil.copy(objects / "perf", entry / "for-tests")

    inputs = _inputs(tree, abi) | {"libraries": libraries.name}
    return store.get(f"full-perf-{abi.name}", inputs, make) / "perf"


def _inputs(tree: SourceTree, abi: Abi) -> dict[str, object]:
    return {
        "source": tree.part_ids("tools", "scripts", "Makefile"),
        "toolchain": toolchain_identity(abi),
        "recipe": Path(__file__),
    }


@contextlib.contextmanager
def _building(
    store: Store, entry: Path, tree: SourceTree, target: Target, what: str
) -> Iterator[tuple[Runner, Path]]:
    with (
        tree.checked_out(target.name) as source,
        recipe(store, entry, f"build {what}", 580, KernelError) as runner,
    ):
        yield runner, source


def _objects(folder: Path, made_with: list[str]) -> Path:
    """perf's makefiles do not notice a new compiler or library."""
    stamp = folder / "perfproof-toolchain"
    if stamp.exists() and stamp.read_text() != str(made_with):
        shutil.rmtree(folder)
    folder.mkdir(exist_ok=True)
    stamp.write_text(str(made_with))
    return folder


def _compile(
    runner: Runner,
    source: Path,
    objects: Path,
    abi: Abi,
    options: Sequence[str],
    entry: Path,
    env: Mapping[str, str] | None = None,
) -> None:
    variables = [f"O={objects}", f"ARCH={abi.kbuild_arch}", f"CROSS_COMPILE={abi.prefix}"]
    arguments: list[str | Path] = ["-f", "Makefile.perf", *variables, *options, objects / "perf"]
    runner.make(arguments, source / "tools/perf", env)
    runner.run([f"{abi.prefix}strip", "-o", entry / "perf", objects / "perf"], source)
