# SPDX-License-Identifier: GPL-2.0-only
"""Guest programs, compiled from images/."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from harness.build.binutils import build_binutils
from harness.build.runner import recipe
from harness.build.toolchain import tool_version, toolchain_identity
from harness.core.errors import InputError
from harness.core.store import Store
from harness.inputs.targets.programs import Program

# Not -Werror: a newer compiler's warning must not stop a user's run. The tests add it.
_FLAGS = ["-O2", "-g", "-Wall", "-Wextra", "-D_GNU_SOURCE"]

# For a program, each gives the compiler's command and what identifies it in a key.
Toolchain = Callable[[Store, Program], tuple[list[str], object]]


def _gcc(store: Store, program: Program) -> tuple[list[str], object]:
    return [f"{program.abi.prefix}gcc"], toolchain_identity(program.abi)


def _gcc_sframe(store: Store, program: Program) -> tuple[list[str], object]:
    compiler, identity = _gcc(store, program)
    binutils = build_binutils(store, program.abi)
    return [*compiler, f"-B{binutils}/", "-Wa,--gsframe"], [identity, binutils.name]


def _clang_bpf(store: Store, program: Program) -> tuple[list[str], object]:
    return ["clang", "--target=bpf", "-c"], tool_version("clang")


_TOOLCHAINS: dict[str, Toolchain] = {
    "gcc": _gcc,
    "gcc-sframe": _gcc_sframe,
    "clang-bpf": _clang_bpf,
}


def build_program(store: Store, program: Program) -> Path:
    """The ELF file, with its symbols."""
    if program.toolchain not in _TOOLCHAINS:
        known = ", ".join(_TOOLCHAINS)
        raise InputError(
            f"{program.name}: no toolchain '{program.toolchain}'; choose from: {known}"
        )
    compiler, identity = _TOOLCHAINS[program.toolchain](store, program)
    folders = sorted({source.parent.resolve() for source in program.sources})

    def make(entry: Path) -> None:
        with recipe(store, entry, f"build {program.name}", 1) as runner:
            # Without the checkout's path, the output is the same wherever that is.
            anonymous = [f"-ffile-prefix-map={folder}=." for folder in folders]
            sources = [source.resolve() for source in program.sources]
            options = [*_FLAGS, *anonymous, *program.flags, "-o", str(entry / program.name)]
            # The linker records an assembly file's object by name, which would be a random one.
            if any(source.suffix == ".S" for source in sources):
                options.append("-save-temps=obj")
            runner.run([*compiler, *options, *sources, *program.link], folders[0])
            for temporary in set(entry.iterdir()) - {entry / program.name}:
                temporary.unlink()

    inputs = {
        "sources": [(source.name, source) for source in program.sources],
        "headers": [(header.name, header) for header in _local_headers(program.sources)],
        "options": [program.flags, program.link],
        "toolchain": identity,
        "recipe": Path(__file__),
    }
    return store.get(f"program-{program.name}", inputs, make) / program.name


def _local_headers(sources: Iterable[Path]) -> list[Path]:
    """Every header beside a source, and those that are included by a relative path."""
    files = sorted({source.resolve() for source in sources})
    files += sorted({header for source in files for header in source.parent.glob("*.h")})
    for file in files:
        for name in re.findall(rb'^\s*#\s*include\s*"([^"]+)"', file.read_bytes(), re.M):
            included = (file.parent / os.fsdecode(name)).resolve()
            if included.is_file() and included not in files:
                files.append(included)
    return files
