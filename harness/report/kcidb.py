# SPDX-License-Identifier: GPL-2.0-only
"""KernelCI's KCIDB submission format, version 5.3."""

import json
import re
import urllib.parse
from collections.abc import Sequence

from harness.core.errors import KernelError
from harness.core.store import digest
from harness.core.text import plain
from harness.report.terminal import details
from harness.results.runs import Run, kernel_name
from harness.results.schema import CheckResult

DEFAULT_ORIGIN = "perfproof"
_EXCERPT_LIMIT = 16384
# A known bug is neither a pass nor news.
_STATUSES = {
    "pass": "PASS",
    "xpass": "PASS",
    "fail": "FAIL",
    "error": "ERROR",
    "skip": "SKIP",
    "xfail": "DONE",
}


def as_kcidb(runs: Sequence[Run], origin: str = DEFAULT_ORIGIN) -> str:
    checkouts, builds, tests = {}, [], []
    for run in runs:
        result = run.result
        checkout = f"{origin}:{digest(result.inputs.get('kernel'))}"
        checkouts[checkout] = {"id": checkout, "origin": origin, **_checkout(run)}
        build = f"{origin}:{digest(result.as_json())}"
        builds.append({"id": build, "origin": origin, "checkout_id": checkout, **_build(run)})
        tests += [
            {"id": f"{build}.{number}", "origin": origin, "build_id": build, **_test(run, case)}
            for number, case in enumerate(run.cases, 1)
        ]
    document = {
        "version": {"major": 5, "minor": 3},
        "checkouts": list(checkouts.values()),
        "builds": builds,
        "tests": tests,
    }
    return json.dumps(document, indent=1) + "\n"


def _checkout(run: Run) -> dict[str, object]:
    inputs = run.result.inputs
    kernel = inputs.get("kernel", {})
    described: dict[str, object] = {"comment": plain(kernel_name(run.result))}
    if run.result.release:
        described["misc"] = {"release": plain(run.result.release)}
    # The schema takes no other kind of address.
    if re.match(r"(https|git)://", kernel.get("url", "")):
        described["git_repository_url"] = urllib.parse.quote(plain(kernel["url"]), safe=":/~%+")
    if "branch" in kernel:
        described["git_repository_branch"] = plain(kernel["branch"])
    # With patches or edits on top, the commit alone would name other code than what ran.
    if "commit" in kernel and not (inputs.get("patches") or kernel.get("edited")):
        described |= {"git_commit_hash": kernel["commit"], "patchset_hash": ""}
    return described


def _build(run: Run) -> dict[str, object]:
    result = run.result
    if "kernel" not in result.inputs:
        status = "FAIL" if result.exit_code == KernelError.exit_code else "ERROR"
        status = "MISS" if run.is_missing else status
        excerpt = plain(result.message)[:_EXCERPT_LIMIT]
        return {"config_name": plain(run.target), "status": status, "log_excerpt": excerpt}
    kernel = result.inputs["kernel"]
    misc = {key: plain(kernel[key]) for key in ("release", "config") if key in kernel}
    config_name = plain(kernel.get("config", run.target))
    described: dict[str, object] = {"config_name": config_name, "status": "PASS", "misc": misc}
    toolchains = [names for names in result.inputs.get("toolchains", []) if len(names) > 1]
    for triple, compiler, *_ in toolchains[:1]:
        described["architecture"] = triple.partition("-")[0].replace("aarch64", "arm64")
        # Otherwise it compiled only the programs that ran on that kernel.
        if "tree" in kernel:
            misc["gcc"] = compiler
    return described


def _test(run: Run, case: CheckResult) -> dict[str, object]:
    parts = [re.sub(r"[^\w-]", "_", part, flags=re.A) for part in re.findall(r"[^][]+", case.name)]
    where = "over SSH" if "machine" in run.result.inputs else "emulated by QEMU"
    return {
        "path": ".".join(["perfproof", *parts]),
        "comment": plain(": ".join(filter(None, [case.name, case.description]))),
        "status": _STATUSES[case.status],
        "duration": case.seconds,
        "environment": {"comment": plain(f"{run.name}, {where}")},
        "misc": {"status": case.status, "samples": case.samples},
        **({"start_time": run.result.started} if run.result.started else {}),
        **({"log_excerpt": details(case)[:_EXCERPT_LIMIT]} if case.message else {}),
    }
