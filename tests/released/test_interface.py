# SPDX-License-Identifier: GPL-2.0-only
"""Every name and option that the released manual shows is still there. No kernel is needed."""

import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness.core.paths import PROJECT_DATA
from harness.results.renames import names_today


@pytest.fixture(scope="module")
def reference(release):
    """The first column of each table in the API reference, by its heading."""
    _, *parts = re.split(r"^#+ (.*)\n", (release / "docs/api.md").read_text(), flags=re.M)
    return {
        heading: [code.replace(r"\|", "|") for code in re.findall(r"^\| `(.*?)` \|", text, re.M)]
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


def words_of(text):
    return set(re.findall(r"[\w-]+", text))


def output_of(*arguments, cwd=None):
    return subprocess.check_output([sys.executable, *arguments], cwd=cwd, text=True)


def require_the_call(function, row):
    """It takes each argument as the row shows it, and needs no other."""
    shown = ast.parse(f"def {row}: ...").body[0].args
    today = inspect.signature(function)
    today = today.replace(parameters=[p for p in today.parameters.values() if p.name != "self"])
    placed = [argument.arg for argument in (*shown.posonlyargs, *shown.args)]
    named = {argument.arg: None for argument in shown.kwonlyargs}
    needed = [
        a.arg for a, usual in zip(shown.kwonlyargs, shown.kw_defaults, strict=True) if not usual
    ]
    by_place = len(shown.posonlyargs)
    today.bind(*placed[: len(placed) - len(shown.defaults)], **dict.fromkeys(needed))
    today.bind(*placed[:by_place], **dict.fromkeys(placed[by_place:]), **named)
    today.bind(
        *placed, *["more"] * bool(shown.vararg), **named, **{"other": 0} if shown.kwarg else {}
    )
    assert list(today.parameters)[by_place : len(placed)] == placed[by_place:], row


def test_every_function_takes_the_arguments_that_it_did(reference):
    assert len(reference["Functions"]) == 14
    for row in reference["Functions"]:
        require_the_call(getattr(harness, row.partition("(")[0]), row)


def test_every_class_has_its_fields_and_methods(reference):
    headings = list(reference)
    classes = headings[headings.index("Classes") + 1 :]
    assert len(classes) == 30
    for heading in classes:
        kind = getattr(harness, heading)
        fields = {name for base in kind.__mro__ for name in inspect.get_annotations(base)}
        for row in reference[heading]:
            name, after = re.match(r"(\w+)(.)", row).groups()
            assert name in fields or hasattr(kind, name), f"{heading}.{name}"
            if after == "(":
                require_the_call(getattr(kind, name), row)


def test_what_is_shown_in_an_inner_module_is_defined_there(manual):
    shown = re.findall(r"\b(harness\.[\w.]+)(?: import |\.(?=\w+\())(\w+)", manual)
    assert len(shown) == 3
    for module, name in shown:
        assert getattr(importlib.import_module(module), name).__module__ == module


def test_every_command_has_its_options(release, manual):
    script, shown = Path(__file__).with_name("list_options.py"), words_of(manual)
    then, now = (set(output_of(script, root).splitlines()) for root in (release, PROJECT_DATA))
    promised = {line for line in then if line.split()[-1] in shown}
    assert {"perfproof test --no-fixes", "perfproof cache prune --to"} < promised
    assert promised - now == set()


def test_pytest_has_its_options_markers_and_fixtures(reference, release, tmp_path):
    # The manual gives each option of `perfproof test` a pytest form.
    code = "from harness.inputs.options import *; print(*(o.pytest_flag for o in PYTEST_OPTIONS))"
    names = {
        "--help": {"--perfproof-target", *output_of("-c", code, cwd=release).split()},
        "--markers": {re.match(r"\w+", row)[0] for row in reference["Markers"]},
        "--fixtures": {re.match(r"\w+", row)[0] for row in reference["Fixtures"]},
    }
    for question, promised in names.items():
        assert len(promised) > 3
        assert promised - words_of(output_of("-m", "pytest", question, cwd=tmp_path)) == set()


def test_make_has_its_targets_and_variables(release, manual):
    then, now = ((root / "Makefile").read_text() for root in (release, PROJECT_DATA))
    for pattern in (r"^([a-z][\w-]+):", r"\b([A-Z_]+)=[] ]", r"\$\$\{([A-Z_]+):"):
        promised = set(re.findall(pattern, then, re.M)) & words_of(manual)
        assert set() < promised <= set(re.findall(pattern, now, re.M))


def test_every_environment_variable_is_still_read(release, manual):
    def variables(root):
        files = [*root.glob("harness/**/*.py"), *root.glob("tests/selfcheck/*.py")]
        return {name for file in files for name in re.findall(r"PERFPROOF_\w+", file.read_text())}

    assert set() < variables(release) & words_of(manual) <= variables(PROJECT_DATA)


def test_every_check_that_a_command_names_is_there_or_renamed(manual):
    source = "".join(file.read_text() for file in PROJECT_DATA.glob("tests/kernel/**/test_*.py"))
    defined = set(re.findall(r"^def (test_\w+)", source, re.M))
    shown = set(re.findall(r"--check (test_\w+)", manual))
    assert len(shown) > 30
    for name in shown - defined:
        assert {today.partition("[")[0] for today in names_today(name)} & defined, name
