# SPDX-License-Identifier: GPL-2.0-only
"""Reading and checking a million samples, against `perf script` printing them."""

import itertools
import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Row, in_turns, seconds_of, timed
from harness.arch import architecture
from harness.build.artifacts import build_target
from harness.core.process import Argv
from harness.guest.guest import Evidence, Guest
from harness.guest.recording import Recording
from harness.inputs.choice import KernelChoice
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target, target_names
from harness.vm.boot import boot_spec, with_fixed_sample_rate
from harness.vm.machine import VirtualMachine

_MILLION = 1_000_000
_DATA_SIZE_AT, _FEATURES_AT = 48, 72
_FINISHED_ROUND = struct.pack("<IHH", 68, 0, 8)


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    # The one whose perf this machine can run.
    target = next(t for t in map(load_target, target_names()) if t.abi.is_native)
    built = build_target(target, KernelChoice())
    spec = boot_spec(built, request=RunRequest(built.target.name))
    with VirtualMachine(with_fixed_sample_rate(spec), folder / "console.log") as machine:
        run = Guest(machine, built, Evidence(folder)).record(
            f"spin-{target.abi.name}", user_regs=architecture(target.abi.registers).promises.general
        )
    windows = [hold.facts for hold in run.holds("phase")]
    (folder / "windows.json").write_text(json.dumps(windows))

    def check(count: int) -> list[str | Path]:
        _multiply(run, count, folder / f"{count}.data")
        module = [sys.executable, "-m", "bench.check_file"]
        return [*module, folder / f"{count}.data", folder / "windows.json", str(count)]

    small, large = check(_MILLION), check(10 * _MILLION)
    script: Argv = [built.programs["perf"], "script", "-i", small[3], "-F", "tid,ip,uregs"]
    jobs = {"small": seconds_of(small), "large": seconds_of(large), "perf": seconds_of(script)}
    times = in_turns(rounds, jobs)
    small_mb, large_mb = timed(small).peak_mb, timed(large).peak_mb
    yield Row("Checking 1,000,000 samples", times["small"], "`perf script`", times["perf"], 0.2)
    yield Row("Its memory", small_mb, "Its budget", 300, 1, "MB")
    yield Row("Checking 10,000,000", times["large"], "1,000,000", times["small"], 10)
    yield Row("Its memory", large_mb, "1,000,000", small_mb, 1.1, "MB")


def _multiply(run: Recording, count: int, path: Path) -> None:
    """The recording with only its windows' samples, repeated up to COUNT with times that go on."""
    whole = run.data.path.read_bytes()
    data_at, data_size = struct.unpack_from("<2Q", whole, _DATA_SIZE_AT - 8)
    samples = [sample for hold in run.holds("phase") for sample in hold.samples(run.samples)]
    size = struct.unpack_from("<H", whole, samples[0].offset + 6)[0]
    records = [whole[sample.offset :][:size] for sample in samples]
    time_at = records[0].index(struct.pack("<Q", samples[0].time))
    with path.open("wb") as file:
        file.write(whole[:data_at])
        for number, record in zip(range(1, count + 1), itertools.cycle(records), strict=False):
            file.write(record[:time_at] + struct.pack("<Q", 1000 * number) + record[time_at + 8 :])
            if number % 1000 == 0:
                file.write(_FINISHED_ROUND)
        growth = file.tell() - data_at - data_size
        features = int.from_bytes(whole[_FEATURES_AT:][:32], "little").bit_count()
        rest = whole[data_at + data_size :]
        for offset, length in struct.iter_unpack("<2Q", rest[: 16 * features]):
            file.write(struct.pack("<2Q", offset + growth, length))
        file.write(rest[16 * features :])
        file.seek(_DATA_SIZE_AT)
        file.write(struct.pack("<Q", data_size + growth))
