# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Adaptive PEBS drops its records after CPU hotplug
severity: low
trigger: Root takes the CPU offline; it then hits any user
kernels: {from: "6.2"}
seen: [7.3.8, 6.12.117]
targets: [x86-cet]
cpus: {has: [adaptive-pebs]}
introduced_by:
  commit: "c22497f5838c"
  subject: "perf/x86/intel: Support adaptive PEBS v4"
upstream:
  status: mailed
  links:
    - https://lore.kernel.org/r/20260928074309.898043-4-dapeng1.mi@linux.intel.com
  credit: Dapeng Mi
  tried: It is written for a later tree. With its change carried over to 7.3.8, the check passes.
effect: |
  After a CPU has been offline, a precise event gives no samples there, if it needs the same
  groups as the last one before. That lasts until an event asks for other groups. Linux 6.12 warns
  `PEBS record size 0, expected 64` instead.
cause: |
  `intel_cpuc_prepare()` sets `pebs_record_size` back to that of a basic record, and leaves
  `active_pebs_data_cfg`. `intel_pmu_pebs_enable()` then sees no change and keeps that size, and
  `intel_pmu_drain_pebs_icl()` passes over each record of another size.
symptoms:
  - checks: [test_the_same_precise_event_works_again_after_hotplug]
    message: "the number of samples in the ring buffer: expected 19 to 20, got {got}"
    where: got == 0
    example: "the number of samples in the ring buffer: expected 19 to 20, got 0"
  - checks: [test_the_same_precise_event_works_again_after_hotplug]
    message: "kernel fault in setup_pebs_adaptive_sample_data+{}/{}: PEBS record size {got}, expected {want}, config {groups}"
    # A basic group, with the general registers or with the memory's.
    where: got == 0 and (want, groups) in ((176, 202), (64, 1))
    example: "kernel fault in setup_pebs_adaptive_sample_data+0x40c/0x450: PEBS record size 0, expected 176, config 202"
