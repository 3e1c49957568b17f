# SPDX-License-Identifier: GPL-2.0-only
"""perfproof doctor: what is missing, and how to get it."""

import click

from harness.build.preflight import host_problems
from harness.core.errors import HostError
from harness.core.installer import install_line
from harness.core.store import Store
from harness.inputs.targets import load_target, target_names
from harness.inputs.targets.packages import ensure_packages, missing_packages, packages_for


@click.command("doctor")
@click.option("--install", is_flag=True, help="First install the system packages that are missing.")
@click.argument("names", nargs=-1, metavar="[TARGET]...")
def command(names: tuple[str, ...], install: bool) -> int:
    """Say what this machine lacks, and how to get it."""
    targets = [load_target(name) for name in names or target_names()]
    if install:
        ensure_packages(package for target in targets for package in packages_for(target))
    cache = Store().root
    problems = host_problems(cache)
    print("\n".join(problems) or f"cache: {cache} has room, and there is enough memory")
    for target in targets:
        missing = missing_packages(packages_for(target))
        problems += missing
        if missing:
            print(f"{target.name}: missing {' '.join(missing)}\n  {install_line(missing)}")
        else:
            print(f"{target.name}: every system package is installed")
    return HostError.exit_code if problems else 0
