# SPDX-License-Identifier: GPL-2.0-only
import difflib

import pytest

from harness.build.tree import SourceTree, user_origin
from harness.coverage.changed_functions import changed_functions, functions_in
from harness.inputs.patches import Patch

SOURCE = """\
/* not_this(one)
{
 */
static const struct ops table = {
	.member = first,
};

static __printf(1, 2) int
first(const char *format,
      ...)
	__releases(lock)
{
	if (format) {
		kept();
		removed();
	}
}
EXPORT_SYMBOL(first);

static inline int stub(void) { return 0; }

#define MACRO(x) \\
{ \\
}

SYSCALL_DEFINE1(call, int, fd)
{
	return 1;
}

SYM_FUNC_START_LOCAL(in_assembly)
	ret
SYM_FUNC_END(in_assembly)
"""


def test_functions_are_found_with_their_lines():
    found = {f.name: (f.lines[0], f.lines[-1]) for f in functions_in("a.c", SOURCE)}
    assert found == {
        "first": (8, 17),
        "stub": (20, 20),
        "SYSCALL_DEFINE1(call)": (26, 29),
        "in_assembly": (31, 33),
    }


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("\t\tremoved();\n", "", ["first"]),
        ("return", "return -", ["stub", "SYSCALL_DEFINE1(call)"]),
        ("EXPORT_SYMBOL(first);\n", "", []),
        (".member", ".other", []),
        ("#define", "void added(void)\n{\n}\n#define", ["added"]),
    ],
)
def test_a_change_is_put_down_to_its_function(store, tmp_path, old, new, names):
    (tmp_path / "linux/arch").mkdir(parents=True)
    (tmp_path / "linux/Kconfig").touch()
    (tmp_path / "linux/a.c").write_text(SOURCE)
    sides = (text.splitlines(keepends=True) for text in (SOURCE, SOURCE.replace(old, new)))
    patch = Patch("p", "".join(difflib.unified_diff(*sides, "a/a.c", "b/a.c")).encode())
    origin = user_origin(store, tmp_path / "linux")
    changed = changed_functions(SourceTree(origin, []), SourceTree(origin, [patch]))
    assert {path: [f.name for f in some] for path, some in changed.items()} == {"a.c": names}
