# SPDX-License-Identifier: GPL-2.0-only
"""perfproof apply: would the patches go in?"""

from collections import Counter

import click

from harness.build.artifacts import kernel_tree
from harness.build.patching import try_patches
from harness.commands._options import request_options
from harness.core.errors import InputError
from harness.core.paths import PROJECT_DATA
from harness.core.store import Store
from harness.core.text import printable
from harness.inputs.request import RunRequest
from harness.inputs.targets.packages import ensure_packages
from harness.inputs.variant import resolve_variant


@click.command("apply")
@request_options()
def command(request: RunRequest) -> int:
    """Say for each patch: applies, already in the tree, or conflicts and where.

    Nothing is built, and none of your files is changed.
    """
    variant = resolve_variant(request.kernel)
    if not variant.patches:
        raise InputError("there is nothing to apply; pass --patch FILE or --with TOPIC")
    ensure_packages(["git"])
    tree = kernel_tree(Store(), request.kernel, variant)
    origin = tree.origin
    counts: Counter[str] = Counter()
    for outcome in try_patches(origin.repository, origin.tree(), tree.patches):
        counts[outcome.state] += 1
        name = str(outcome.patch).removeprefix(f"{PROJECT_DATA}/")
        lines = [f"{outcome.state}: {name}", *(f"    {reason}" for reason in outcome.reasons)]
        print(printable("\n".join(lines)), flush=True)
    totals = ", ".join(f"{state}: {count}" for state, count in counts.items())
    print(printable(f"On {origin.identity['source']}, {totals}"))
    return InputError.exit_code if counts["conflicts"] else 0
