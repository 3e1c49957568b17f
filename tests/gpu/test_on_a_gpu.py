# SPDX-License-Identifier: GPL-2.0-only
"""`make test-gpu`: the offload on an NVIDIA GPU."""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.core.errors import HostError
from harness.ubsan.gpu import find_gpu

# As in gpu-stress.c.
ONE_SITE, THOUSAND_SITES, FATAL, NO_FAILURE = range(4)
MILLION = {"blocks": 4096, "threads": 256}


@pytest.fixture(scope="session", autouse=True)
def architecture():
    try:
        return find_gpu()
    except HostError as error:
        pytest.exit(str(error), error.exit_code)


@pytest.fixture
def launch(cubin_of, architecture):
    def run(ptx, argument, **options):
        program = [sys.executable, Path(__file__).with_name("launch.py")]
        asked = json.dumps({"argument": argument, **options})
        said = subprocess.check_output([*program, cubin_of(ptx, architecture), asked], timeout=300)
        return SimpleNamespace(**json.loads(said))

    return run


def sites(outcome):
    return sorted(int(line.partition(" + ")[2].split()[0]) - 1 for line in outcome.findings)


def test_no_difference_from_clangs_own_runtime(cases, launch):
    outcomes = [launch(cases.ptx, number) for number in range(len(cases.expected))]
    assert [outcome.findings for outcome in outcomes] == cases.expected
    assert not any(outcome.lost for outcome in outcomes)


def test_a_million_threads_at_one_site_give_one_report(stress, launch):
    outcome = launch(stress[0], ONE_SITE, **MILLION)
    assert (sites(outcome), outcome.lost, outcome.fault) == ([0], 0, "")


def test_a_thousand_sites_give_a_thousand_reports(stress, launch):
    outcome = launch(stress[0], THOUSAND_SITES, **MILLION)
    assert (sites(outcome), outcome.lost, outcome.fault) == (list(range(1000)), 0, "")


def test_a_fatal_report_arrives_before_the_trap(stress, launch):
    outcome = launch(stress[0], FATAL, threads=32)
    (line,) = outcome.findings
    assert line.endswith("execution reached an unreachable program point")
    assert outcome.while_running == 1
    assert outcome.fault


@pytest.mark.parametrize("scenario", [THOUSAND_SITES, FATAL])
def test_a_silent_host_ends_in_an_error(stress, launch, scenario):
    outcome = launch(stress[0], scenario, blocks=4, threads=250, silent_host=True, patience_ms=200)
    assert outcome.lost
    assert not outcome.clean
    assert bool(outcome.fault) == (scenario == FATAL)


def test_what_the_checks_cost(stress, launch):
    runs = [[launch(ptx, NO_FAILURE, **MILLION) for ptx in stress] for _ in range(5)]
    assert all(outcome.clean for pair in runs for outcome in pair)
    checked, plain = (statistics.median(pair[side].seconds for pair in runs) for side in (0, 1))
    print(f"\n{checked:.4f} s with checks, {plain:.4f} s without: {checked / plain:.2f}")

    reporting = launch(stress[0], THOUSAND_SITES, blocks=4, threads=250)
    assert sites(reporting) == list(range(1000))
    print(f"{1000 / reporting.seconds:.0f} reports per second")
