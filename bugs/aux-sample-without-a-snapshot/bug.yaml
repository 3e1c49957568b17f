# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An AUX sample of a writable or a newly mapped AUX ring makes the kernel warn
severity: medium
trigger: Any user who may trace their own task, with Intel PT
kernels: {}
seen: [7.3.8, 6.1.176]
targets: [x86-cet]
cpus: {has: [trace]}
introduced_by:
  commit: "a4faf00d994c"
  subject: "perf/aux: Allow using AUX data in perf samples"
upstream:
  status: unreported
  links: []
effect: |
  A trace has a sibling with `aux_sample_size`. Its AUX ring is writable, or was unmapped and mapped
  again while it ran. At the sibling's next sample the kernel warns twice, and the sample's AUX data
  is whatever its own ring held before. `explore` found both ways.
cause: |
  `pt_buffer_setup_aux()` means to refuse a writable ring, but reads `aux_sample_size` of the trace's
  own event. `perf_prepare_sample_aux()` asks neither whether the ring is overwritten, nor whether
  the trace is writing to it.
symptoms:
  - checks: ["test_only_a_running_snapshot_is_sampled[*]"]
    message: &warning >-
      kernel fault: WARNING: arch/x86/events/intel/pt.c:{} at pt_event_snapshot_aux+{}/{}
    example: &example >-
      kernel fault: WARNING: arch/x86/events/intel/pt.c:1752 at pt_event_snapshot_aux+0x42/0xcf
  - checks: [explore]
    message: *warning
    needs: >-
      any(step.action == 'unmap_trace' or step.action == 'map_trace' and not step.how
      for step in scenario.steps) and any('aux_sample_size' in other.variant for other in scenario.events)
    example: *example
    sometimes: true
