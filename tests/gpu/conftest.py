# SPDX-License-Identifier: GPL-2.0-only
"""The programs that test_static_data.py reads, and that test_on_a_gpu.py runs."""

import re
import subprocess
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pytest

from harness.build import nvptx
from harness.build.sanitized import SANITIZE
from harness.build.toolchain import tool_version
from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.core.store import Store
from harness.inputs.targets.packages import ensure_packages

INPUTS = PROJECT_DATA / "tests/system/inputs/ubsan"
KINDS = {
    "gcc-kinds.c": ["-fsanitize=float-divide-by-zero"],
    "clang-kinds.c": ["-fsanitize=integer,nullability,implicit-conversion"],
}
FORMS = {"returning": "-fsanitize-recover=all", "aborting": "-fno-sanitize-recover=all"}
LEFT_OUT = {
    # On nvptx64, clang 14 has no arrays of variable length, and no library for these two.
    *("empty_array", "negative_array", "multiply_128", "cast_to_128"),
    # gpu-cases.c has its own.
    *("bad_bool", "too_small"),
}


@dataclass
class Cases:
    ptx: str
    # What the same source says on the host with clang's own runtime, for each case.
    expected: list


@pytest.fixture(scope="session")
def clang():
    ensure_packages(["clang", "libclang-rt-dev"])


@pytest.fixture(scope="session")
def cubin_of():
    def link(ptx, architecture):
        def make(entry):
            (entry / "cubin").write_bytes(nvptx.link_cubin(ptx, architecture))

        tools = [tool_version("clang"), version("nvidia-nvjitlink"), Path(nvptx.__file__)]
        inputs = [ptx, architecture, PROJECT_DATA / "images/ubsan", tools]
        return Store().get("ubsan-cubin", inputs, make) / "cubin"

    return link


@pytest.fixture(scope="session")
def stress(clang):
    """As PTX, with checks and without."""
    both = (["-O1"], ["-O1", "-fno-sanitize=all"])
    return [nvptx.compile_to_ptx(INPUTS / "gpu-stress.c", flags) for flags in both]


@pytest.fixture(scope="session", params=[(f, form) for f in KINDS for form in FORMS], ids="-".join)
def cases(request, tmp_path_factory, clang):
    file, form = request.param
    source, program = INPUTS / "gpu-cases.c", tmp_path_factory.mktemp("host") / "cases"
    found = re.findall(r"^CASE\((\w+)\)", (INPUTS / file).read_text() + source.read_text(), re.M)
    names = [name for name in found if name not in LEFT_OUT]
    listing = " ".join(f"RUN({name})" for name in names)
    flags = ["-O1", "-w", f'-DKINDS="{file}"', f"-DCASES={listing}", *KINDS[file], FORMS[form]]
    # A GPU's long double is a double.
    capture(["clang", SANITIZE, *flags, "-mlong-double-64", source, "-o", program])
    expected = []
    for number, name in enumerate(names):
        said = subprocess.run([program, str(number)], capture_output=True, text=True).stderr
        expected.append([line for line in said.splitlines() if "runtime error:" in line])
        assert expected[-1], f"{name} gives no report on the host"
    return Cases(nvptx.compile_to_ptx(source, flags), expected)
