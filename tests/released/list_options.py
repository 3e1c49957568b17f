# SPDX-License-Identifier: GPL-2.0-only
"""Print each command and option of the checkout that the argument names, one a line."""

import importlib
import sys
import tomllib
from pathlib import Path

import click


def options(command, path):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"{path} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from options(command.get_command(context, name), f"{path} {name}")


sys.path.insert(0, sys.argv[1])
project = tomllib.loads(Path(sys.argv[1], "pyproject.toml").read_text())["project"]
module = importlib.import_module(project["scripts"]["perfproof"].partition(":")[0])
print(*options(module.perfproof, "perfproof"), sep="\n")
