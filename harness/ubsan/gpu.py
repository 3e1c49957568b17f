# SPDX-License-Identifier: GPL-2.0-only
"""Launching a program through the CUDA driver, and serving its mailbox while it runs.

Only `find_gpu` has been run, and only where there is no GPU. `make test-gpu` is the test.
"""

import ctypes
import mmap
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.build.nvptx import STATICS
from harness.core.errors import HostError
from harness.ubsan.cubin import CubinImage
from harness.ubsan.reports import Decoder, Finding
from harness.ubsan.wire import PAGE, Mailbox


@dataclass(frozen=True)
class Launch:
    blocks: int = 1
    threads: int = 1
    # The second parameter of gpu_main().
    argument: int = 0
    timeout: float = 120
    patience_ms: int = 10_000
    # The host looks at the mailbox only once the kernel has ended.
    silent_host: bool = False


@dataclass(frozen=True)
class GpuOutcome:
    findings: list[Finding]
    lost: int
    # The driver's name for what stopped the kernel, if anything did.
    fault: str
    # How many of the findings were taken while the kernel still ran.
    while_running: int
    seconds: float

    @property
    def clean(self) -> bool:
        return not (self.findings or self.lost or self.fault)


def find_gpu() -> str:
    """The first GPU's architecture, such as sm_90."""
    cuda = _driver()
    try:
        _checked(cuda.cuInit(0))
        device = _checked(cuda.cuDeviceGet(0))
    # The bindings raise the first if there is no driver.
    except (RuntimeError, HostError) as error:
        raise HostError(f"found no GPU: {error}") from None
    attribute = cuda.CUdevice_attribute
    major = attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
    minor = attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
    digits = (_checked(cuda.cuDeviceGetAttribute(part, device)) for part in (major, minor))
    return "sm_{}{}".format(*digits)


def run_on_gpu(cubin: Path, launch: Launch) -> GpuOutcome:
    """Once in a process: after a trap, the driver refuses all that the process asks."""
    find_gpu()
    cuda = _driver()
    context = _checked(cuda.cuDevicePrimaryCtxRetain(_checked(cuda.cuDeviceGet(0))))
    _checked(cuda.cuCtxSetCurrent(context))
    module = _checked(cuda.cuModuleLoadData(cubin.read_bytes()))
    kernel = _checked(cuda.cuModuleGetFunction(module, b"ubsan_entry"))
    image = CubinImage(cubin, memoryview(_read(module, STATICS)).cast("Q"))
    mailbox = _share_mailbox(module)
    mailbox.patience_ms = launch.patience_ms
    _write(module, "ubsan_image", struct.pack("<Q", image.header) + image.id)

    decoder = Decoder({image.id: image})
    findings: list[Finding] = []

    def serve() -> None:
        findings.extend(filter(None, map(decoder.decode, mailbox.take())))

    stream, started = cuda.CUstream(0), time.monotonic()
    shape, parameters = (launch.blocks, 1, 1, launch.threads, 1, 1), (launch.argument,)
    _checked(cuda.cuLaunchKernel(kernel, *shape, 0, stream, (parameters, (ctypes.c_uint64,)), 0))
    while (status := cuda.cuStreamQuery(stream)[0]) == cuda.CUresult.CUDA_ERROR_NOT_READY:
        if time.monotonic() - started > launch.timeout:
            raise HostError(f"the GPU's kernel did not end in {launch.timeout:g} s")
        if not launch.silent_host:
            serve()
    seconds, while_running = time.monotonic() - started, len(findings)
    serve()
    fault = "" if status == cuda.CUresult.CUDA_SUCCESS else status.name
    return GpuOutcome(findings, mailbox.newly_lost(), fault, while_running, seconds)


def _share_mailbox(module: Any) -> Mailbox:
    """Our own page, pinned, so that it stays readable whatever becomes of the context."""
    cuda, page = _driver(), mmap.mmap(-1, PAGE, mmap.MAP_PRIVATE)
    here = ctypes.addressof(ctypes.c_char.from_buffer(page))
    _checked(cuda.cuMemHostRegister(here, PAGE, cuda.CU_MEMHOSTREGISTER_DEVICEMAP))
    there = _checked(cuda.cuMemHostGetDevicePointer(here, 0))
    _write(module, "ubsan_mailbox", struct.pack("<Q", int(there)))
    return Mailbox(memoryview(page))


def _read(module: Any, variable: str) -> bytearray:
    address, size = _checked(_driver().cuModuleGetGlobal(module, variable.encode()))
    _checked(_driver().cuMemcpyDtoH(content := bytearray(size), address, size))
    return content


def _write(module: Any, variable: str, content: bytes) -> None:
    address, _ = _checked(_driver().cuModuleGetGlobal(module, variable.encode()))
    _checked(_driver().cuMemcpyHtoD(address, content, len(content)))


def _checked(answer: tuple[Any, ...]) -> Any:
    """Each of the driver's functions gives a status, and then its results."""
    status, *results = answer
    if status != _driver().CUresult.CUDA_SUCCESS:
        raise HostError(f"the CUDA driver said {status.name}")
    return results[0] if len(results) == 1 else results


def _driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise HostError("this needs NVIDIA's bindings: install perfproof's extra `gpu`") from None
    return driver
