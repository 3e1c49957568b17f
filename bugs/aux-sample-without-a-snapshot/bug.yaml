# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An AUX sample of a writable AUX ring makes the kernel warn
severity: medium
trigger: Any user who may trace their own task, with Intel PT
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [trace]}
introduced_by:
  commit: "a4faf00d994c"
  subject: "perf/aux: Allow using AUX data in perf samples"
upstream:
  status: unreported
  links: []
effect: |
  A trace's AUX ring is mapped writable, and a sibling has `aux_sample_size`. At the sibling's first
  sample the kernel warns twice, and the sample's AUX data is whatever its own ring held before.
cause: |
  `pt_buffer_setup_aux()` means to refuse that ring, but reads `aux_sample_size` of the trace's own
  event. `perf_prepare_sample_aux()` does not ask whether the ring is overwritten.
symptoms:
  - checks: [test_a_writable_aux_ring_is_not_sampled]
    message: &warning >-
      kernel fault: WARNING: arch/x86/events/intel/pt.c:{} at pt_event_snapshot_aux+{}/{}{:text}
    example: &example >-
      kernel fault: WARNING: arch/x86/events/intel/pt.c:1752 at pt_event_snapshot_aux+0x42/0xcf
  - checks: [explore]
    message: *warning
    needs: >-
      any(step.action == 'map_trace' and not step.how for step in scenario.steps)
      and any('aux_sample_size' in other.variant for other in scenario.events)
    example: *example
    sometimes: true
