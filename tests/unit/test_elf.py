# SPDX-License-Identifier: GPL-2.0-only
import pytest

from harness.core.elf import Elf, Symbol, reading_elf
from harness.core.process import capture
from harness.inputs.targets.packages import ensure_packages


@pytest.mark.parametrize("bits", [32, 64])
def test_symbols_are_those_that_pyelftools_reads(tmp_path, bits):
    ensure_packages(["gcc"])
    path, source = tmp_path / "program", b"char table[3000000]; int _start(void) { return 0; }"
    capture(["gcc", f"-m{bits}", "-nostdlib", "-xc", "-", "-o", path], stdin=source)
    with reading_elf(path) as elf:
        theirs = {
            symbol.name: Symbol(symbol["st_value"], symbol["st_size"], symbol.name)
            for symbol in elf.get_section_by_name(".symtab").iter_symbols()
            if symbol["st_value"]
        }
    assert Elf(path).symbols == theirs
    assert theirs["table"].size == 3000000
