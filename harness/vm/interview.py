# SPDX-License-Identifier: GPL-2.0-only
"""A first boot of a kernel that came ready: which board it runs on, and what it can do."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.build.fixing import Fixes
from harness.core.elf import load_elf
from harness.core.errors import InputError
from harness.core.progress import step
from harness.core.store import Store
from harness.core.symbols import SymbolTable
from harness.inputs.kconfig import Config, parse_config, read_config
from harness.inputs.kernel_image import stable_version
from harness.inputs.request import RunRequest
from harness.inputs.targets import Board
from harness.inputs.variant import Variant
from harness.results.schema import DID_NOT_BOOT
from harness.samples.registers import load_register_table
from harness.vm import kernel_facts
from harness.vm.boot import boot_spec
from harness.vm.kernel_log import DidNotBoot, KernelFault
from harness.vm.machine import VirtualMachine
from harness.vm.real_cpu import probe_cpu
from harness.vm.remote import RemoteMachine

_FIRST_WORDS_LIMIT = 20
_NO_PORT = re.compile(r"perfproof: no port; drivers:(.*)")
# The kernel is sound, but was configured without something that init needs.
_UNFIT = re.compile(r"^(/?init: (?!/etc/).*)|(Unable to mount root fs|No working init found)", re.M)
_TO_START = (
    "BLK_DEV_INITRD",
    "BINFMT_ELF",
    "DEVTMPFS",
    "PROC_FS",
    "SYSFS",
    "PERF_EVENTS",
    "VIRTIO_CONSOLE",
)


class _NoPort(Exception):
    def __init__(self, drivers: list[str], console: str) -> None:
        self.drivers = drivers
        self.complaints = re.findall(r"^/?init: /etc/\d+-(.*)", console, re.M)


class _FirstBoot(VirtualMachine):
    def _wait_for_init(self, line: str) -> None:
        limit = _FIRST_WORDS_LIMIT * self.patience
        if not (
            self.console.wait_for("Linux version", silence=limit, limit=10 * limit)
            or self.console.stopped
        ):
            raise InputError(
                f"--kernel-image: the kernel printed nothing on {self.spec.console} in"
                f" {limit:.0f} s. It has no driver for that console, or died before it had one"
            )
        super()._wait_for_init("perfproof: ")
        if said := _NO_PORT.search(self.console.tail()):
            raise _NoPort(said[1].split(), self.console.tail(50))
        super()._wait_for_init(line)


def interviewed(artifacts: Artifacts, request: RunRequest) -> Artifacts:
    """With the answers of a kernel that came ready, which is booted once for them."""
    _require_options(read_config(artifacts.config))
    boards = [*artifacts.target.boards, artifacts.target.own_board]
    inputs = {
        "entries": [p.parent.name for p in (artifacts.kernel, artifacts.image, artifacts.qemu)],
        "machine": [*map(asdict, boards), artifacts.target.cmdline, artifacts.target.cpus],
        "recipe": [Path(__file__), Path(kernel_facts.__file__)],
    }
    entry = Store().get("answers", inputs, lambda new: _first_boot(artifacts, boards, request, new))
    asked = replace(
        _with_answers(artifacts, entry), board=boards[int((entry / "board").read_text())]
    )
    if request.kernel.vmlinux:
        _require_same_build(asked, request.kernel.vmlinux)
    return asked


def of_machine(artifacts: Artifacts, machine: RemoteMachine, folder: Path) -> Artifacts:
    """Over --ssh, only the programs are ours. The kernel and the CPU are the machine's."""
    name, text = machine.installed_config()
    _interview(machine, artifacts, parse_config(text, name), folder)
    identity: dict[str, object] = {
        "source": machine.destination.name,
        "release": machine.release,
        "version": stable_version(machine.release, machine.uname.encode()),
        "config": name,
    }
    cpus = artifacts.target.cpu_entries | {"default": probe_cpu(_asking(machine))}
    theirs = replace(
        artifacts,
        target=replace(artifacts.target, cpu_entries=cpus),
        release=machine.release,
        kernel_identity=identity,
        variant=Variant(),
        fixes=Fixes(),
        vmlinux=None,
    )
    return _with_answers(theirs, folder)


def _with_answers(artifacts: Artifacts, answers: Path) -> Artifacts:
    origin = kernel_facts.config_origin(answers)
    identity = artifacts.kernel_identity | ({"config": origin} if origin else {})
    return replace(artifacts, answers=answers, config=answers / "config", kernel_identity=identity)


def _require_options(config: Config) -> None:
    if config and (lacking := [n for n in _TO_START if config.get(f"CONFIG_{n}", "n") == "n"]):
        names = ", ".join(f"CONFIG_{name}" for name in lacking)
        raise InputError(f"--kernel-image: no check can run on this kernel, which has no {names}")


def _first_boot(
    artifacts: Artifacts, boards: list[Board], request: RunRequest, entry: Path
) -> None:
    # A plugin of the user's is for the boots that they asked for.
    quiet, no_port = replace(request, plugins=()), None
    with step(f"boot {artifacts.release}, and ask what it can do", 0):
        for number, board in enumerate(boards):
            if no_port and not {"virtio_console", f"virtio-{board.virtio}"} <= {*no_port.drivers}:
                continue
            try:
                _boot_and_ask(replace(artifacts, board=board), quiet, entry)
            except _NoPort as error:
                no_port = error
            else:
                (entry / "board").write_text(str(number))
                return
        assert no_port
        raise InputError(_why_no_port(no_port, bool(request.kernel.modules)))


def _boot_and_ask(artifacts: Artifacts, request: RunRequest, entry: Path) -> None:
    spec = boot_spec(artifacts, request=request)
    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
        log = Path(folder, "console.log")
        try:
            with _FirstBoot(replace(spec, cmdline=(*spec.cmdline, "nokaslr")), log) as machine:
                _interview(machine, artifacts, read_config(artifacts.config), entry)
                machine.read_kernel_log()
        except KernelFault as fault:
            if unfit := _UNFIT.search(log.read_text(errors="replace").replace("\r", "")):
                raise InputError(
                    f"--kernel-image: the kernel lacks what the guest needs ({unfit[0]})."
                    " kconfigs/required.config lists the options"
                ) from None
            raise DidNotBoot(f"{DID_NOT_BOOT}: {fault.summary}", fault.report) from None


def _asking(machine: VirtualMachine | RemoteMachine) -> kernel_facts.Ask:
    def ask(argv: Sequence[str], stdin: bytes = b"") -> bytes:
        with machine.connection() as ssh:
            done = ssh.run(argv, stdin=stdin, timeout=300 * machine.patience)
        return b"" if done.status else done.stdout

    return ask


def _interview(
    machine: VirtualMachine | RemoteMachine, artifacts: Artifacts, known: Config, folder: Path
) -> None:
    table = load_register_table(artifacts.target.abi.registers)
    masks = {name: table.mask([name]) for name in table.bits}
    kernel_facts.write_answers(_asking(machine), masks, known, folder)


def _why_no_port(failure: _NoPort, has_modules: bool) -> str:
    lines = [
        "--kernel-image: the kernel boots, but has no way to talk to perfproof. That takes"
        " virtio_console, and virtio-pci or virtio-mmio."
        f" Its virtio drivers: {', '.join(failure.drivers) or 'none'}",
        *(f"It refused the module {complaint}" for complaint in failure.complaints),
        *([] if has_modules else ["If they are modules, pass --modules DIR"]),
    ]
    return "\n".join(lines)


def _require_same_build(artifacts: Artifacts, name: Path) -> None:
    """Two builds can have one release. With the wrong one, every file and line would be wrong."""

    def layout(symbols: SymbolTable) -> list[int]:
        names = ("_stext", "perf_output_sample", "do_exit", "_etext")
        addresses = [symbol.address for name in names for symbol in symbols.named(name)]
        return [address - addresses[0] for address in addresses]

    running = layout(kernel_facts.symbols_of(artifacts))
    if running and layout(load_elf(artifacts.vmlinux or name).table) != running:
        raise InputError(f"--vmlinux: {name} does not have the symbols of the image's own build")
