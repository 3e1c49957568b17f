# SPDX-License-Identifier: GPL-2.0-only
"""The device half needs no library, on CPUs and GPUs. Nothing here runs it."""

import re

import pytest
from elftools.elf.elffile import ELFFile

from harness.build.nvptx import TARGET_OPTIONS
from harness.build.sanitized import build_runtime
from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.core.store import Store
from harness.inputs.targets import load_abi
from harness.inputs.targets.packages import ensure_packages
from harness.ubsan.kinds import kinds

HANDLERS = {name for kind in kinds().values() for name in kind.handlers}
AMDGCN = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-c"]
NVPTX = [*TARGET_OPTIONS, "-S"]


def elf_symbols(path):
    with path.open("rb") as file:
        symbols = list(ELFFile(file).get_section_by_name(".symtab").iter_symbols())
        needed = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
        return {symbol.name for symbol in symbols} - needed, needed - {""}


def ptx_symbols(path):
    declaration = r"^\.{} +\.func +(?:\(.*?\) +)?(\w+)"
    text = path.read_text()
    return [set(re.findall(declaration.format(how), text, re.M)) for how in ("visible", "extern")]


def test_the_runtime_has_every_handler_and_needs_only_the_linker(abi):
    ensure_packages(() if load_abi(abi).is_native else load_abi(abi).packages)
    defined, needed = elf_symbols(build_runtime(Store(), load_abi(abi)))
    assert {name for name in defined if name.startswith("__ubsan_handle_")} == HANDLERS
    assert needed <= {"__ehdr_start", "_GLOBAL_OFFSET_TABLE_"}


@pytest.mark.parametrize(
    ("options", "read"), [(AMDGCN, elf_symbols), (NVPTX, ptx_symbols)], ids=["amdgcn", "nvptx64"]
)
def test_the_core_compiles_for_a_gpu(tmp_path, options, read):
    ensure_packages(["clang"])
    defined, needed = set(), set()
    for name in ("handlers.c", "device.c", "gpu.c"):
        source, output = PROJECT_DATA / "images/ubsan" / name, tmp_path / f"{name}.out"
        flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-ffreestanding"]
        capture(["clang", *options, *flags, source, "-o", output])
        has, lacks = read(output)
        defined |= has
        needed |= lacks
    assert defined >= HANDLERS
    assert "ubsan_fence" in needed
    assert needed <= defined
