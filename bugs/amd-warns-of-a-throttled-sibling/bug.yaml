# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: AMD's driver warns of a throttled sibling's overflow
severity: medium
trigger: Any user who may sample their own task, once the kernel has lowered its sample rate
kernels: {from: "6.16"}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [pmu], lacks: [precise]}
upstream:
  status: unreported
  links: []
effect: |
  Two counters of one group overflow before one interrupt, and the first is throttled. The kernel
  warns `New overflows for inactive PMCs`, once for each counter. `explore` found it.
cause: |
  `perf_event_throttle_group()` stops every member, which takes it out of `active_mask`.
  `amd_pmu_v2_handle_irq()` then passes over the second counter, and takes its status bit for one
  that should not be set. No fix has been tried. Older kernels throttle each event by itself.
symptoms:
  - checks: [explore]
    message: >-
      kernel fault in amd_pmu_v2_handle_irq+{}/{}: New overflows for inactive PMCs:
      {mask:word}{:text}
    where: mask in [f'{bits:x}' for bits in range(64)]
    needs: >-
      any(other != event and other.period for event in scenario.events if event.is_counter and
      event.period for other in scenario.group_of(event))
    example: >-
      kernel fault in amd_pmu_v2_handle_irq+0x229/0x27f: New overflows for inactive PMCs: 4
      (arch/x86/events/amd/core.c:1045)
    sometimes: true
  - checks: [verify]
    message: >-
      kernel fault in amd_pmu_v2_handle_irq+{}/{}: New overflows for inactive PMCs:
      {mask:word}{:text}
    where: mask in [f'{bits:x}' for bits in range(64)]
    example: >-
      kernel fault in amd_pmu_v2_handle_irq+0x229/0x27f: New overflows for inactive PMCs: 4
      (arch/x86/events/amd/core.c:1045)
    sometimes: true
