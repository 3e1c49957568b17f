# SPDX-License-Identifier: GPL-2.0-only
"""perfproof build: where the built files are."""

import json

import click

from harness.commands._options import request_options
from harness.inputs.request import RunRequest
from harness.vm.prepare import build_request


@click.command("build")
@click.argument("target")
@request_options("perf")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(request: RunRequest, as_json: bool) -> None:
    """Build a target, and say where its files are."""
    artifacts = build_request(request)
    files = {
        "kernel": str(artifacts.kernel),
        **({"vmlinux": str(artifacts.vmlinux)} if artifacts.vmlinux else {}),
        "config": str(artifacts.config),
        "image": str(artifacts.image),
        "perf": str(artifacts.programs["perf"]),
        "qemu": str(artifacts.qemu),
        "cpu": artifacts.target.cpus["default"],
    }
    lines = (f"{name:8}{value}" for name, value in files.items())
    click.echo(json.dumps(files, indent=1) if as_json else "\n".join(lines))
