# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: x86-64 kernel with i386 tasks, CET, and Intel and AMD PMUs
abis: [x86-64, i386]
packages: [libelf-dev, clang, kmod, qemu-system-data]
kernel:
  image: vmlinux
  kconfigs: [base, virtio, faults, perf, x86, shadow-stack, uncore]
  console: ttyS0
  cmdline:
    - earlyprintk=ttyS0
    - reboot=triple
    # Timers calibrated against each other disagree when the host is busy.
    - tsc=reliable
    - no_timer_check
qemu:
  system: x86_64
  devices: [MICROVM]
  machine: microvm,acpi=off
  arguments: [-L, /usr/share/qemu, -bios, qboot.rom]
  # For --kernel-image. Most kernels find their devices, and the second CPU, only through ACPI.
  boards:
    - machine: microvm,acpi=on,pcie=on
      virtio: pci
      # Some distributions build it in and leave it off.
      cmdline: [ia32_emulation=on]
    - machine: microvm,acpi=on
      virtio: mmio
      cmdline: [ia32_emulation=on]
  cpus:
    default:
      model: ClearwaterForest-TCG
      has: [pmu, exact-counts, precise, architectural-pebs, precise-branches, precise-vectors,
            branch-stack, branch-types, call-stack, debug-stops-branches,
            avx, simd-samples, shadow-stack, ibt, tsc, trace, kinds-of-instruction]
      branches: 32
      drivers:
        precise: {file: arch/x86/events/intel/ds.c, function: intel_pmu_drain_arch_pebs}
    # CPUID gives the TSC's frequency, which spares calibration.
    stock:
      model: qemu64,tsc-frequency=1000000000,min-level=0x16,vendor=GenuineIntel
      has: []
    sapphire-rapids:
      model: SapphireRapids-TCG
      has: [pmu, exact-counts, precise, adaptive-pebs, precise-branches, precise-vectors,
            late-unmask, branch-stack, branch-types, call-stack, debug-stops-branches,
            avx, simd-samples, shadow-stack, ibt, tsc, trace, kinds-of-instruction,
            energy, topdown]
      branches: 32
    skylake:
      model: Skylake-Server-TCG
      has: [pmu, exact-counts, precise, fixed-pebs, late-unmask,
            branch-stack, call-stack, debug-stops-branches, avx, simd-samples, tsc,
            trace, kinds-of-instruction, energy]
      branches: 32
    zen4:
      model: EPYC-Genoa-TCG
      has: [pmu, exact-counts, branch-stack, branch-speculation, avx, shadow-stack, tsc,
            ibs, kinds-of-instruction, energy]
      branches: 16
      # AMD's CPUID does not give the TSC's frequency.
      cmdline: [tsc_early_khz=1000000]
      drivers:
        pmu: {config: CPU_SUP_AMD}
        ibs: {config: CPU_SUP_AMD}
        kinds-of-instruction: {config: CPU_SUP_AMD}
        branch-stack: {file: arch/x86/events/amd/lbr.c, function: amd_pmu_lbr_read}
    # CPU 0 is a big core and CPU 1 a small one. No event counts on both, so it lacks `pmu`.
    alder-lake:
      model: AlderLake-TCG
      has: [hybrid, exact-counts, precise, adaptive-pebs, precise-branches, late-unmask,
            branch-stack, branch-types, call-stack, avx, shadow-stack, ibt, tsc,
            trace, kinds-of-instruction, energy, topdown]
# Each event that the suite samples with, and its period.
events:
  cpu-clock: 400000
  # Cycles count instructions here. A prime does not fall into step with a workload's loop.
  cycles: 200003
  cycles:pp: 200003
workloads: [workloads/x86, branches/programs, sframe/programs, actor/x86]
suite: [common, abi, x86_abi, x86]
