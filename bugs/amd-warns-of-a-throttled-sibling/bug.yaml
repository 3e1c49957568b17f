# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: AMD's driver warns of a throttled sibling's overflow
severity: medium
trigger: Any user who may sample their own task, once the kernel has lowered its sample rate
kernels: {from: "6.16"}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [pmu], lacks: [precise]}
introduced_by:
  commit: "9734e25fbf5a"
  subject: "perf: Fix the throttle logic for a group"
upstream:
  status: mailed
  links:
    - https://lore.kernel.org/r/20261124211146.61378-1-john3@mailbox.org
  credit: Oancea Catalin
  tried: It applies to 7.3.8, and the check passes with it.
effect: |
  Two counters of one group overflow before one interrupt, and the first is throttled. The kernel
  warns `New overflows for inactive PMCs`, once for each counter. The second counter then gives
  no sample until its task is next switched in.
cause: |
  `perf_event_throttle_group()` stops every member, which takes it out of `active_mask`.
  `amd_pmu_v2_handle_irq()` then passes over the second counter, and takes its status bit for one
  that should not be set. Older kernels throttle each event by itself.
symptoms:
  - checks: &sibling ["test_a_sibling_samples_on_after_its_group_was_throttled[*]"]
    message: >-
      kernel fault in amd_pmu_v2_handle_irq+{}/{}: New overflows for inactive PMCs:
      {mask:word}
    where: mask in [f'{bits:x}' for bits in range(64)]
    example: >-
      kernel fault in amd_pmu_v2_handle_irq+0x229/0x27f: New overflows for inactive PMCs: 2
  - checks: *sibling
    message: "the sibling's longest count without a sample: expected 0 to 10000, got {got}"
    where: 10000 < got < 1 << 32
    example: "the sibling's longest count without a sample: expected 0 to 10000, got 48000"
  - checks: [explore]
    message: >-
      kernel fault in amd_pmu_v2_handle_irq+{}/{}: New overflows for inactive PMCs:
      {mask:word}
    where: mask in [f'{bits:x}' for bits in range(64)]
    needs: >-
      any(other != event and other.period for event in scenario.events if event.is_counter and
      event.period for other in scenario.group_of(event))
    example: >-
      kernel fault in amd_pmu_v2_handle_irq+0x229/0x27f: New overflows for inactive PMCs: 4
    sometimes: true
  - checks: [verify, perf record tests]
    message: >-
      kernel fault in amd_pmu_v2_handle_irq+{}/{}: New overflows for inactive PMCs:
      {mask:word}
    where: mask in [f'{bits:x}' for bits in range(64)]
    example: >-
      kernel fault in amd_pmu_v2_handle_irq+0x229/0x27f: New overflows for inactive PMCs: 4
    sometimes: true
