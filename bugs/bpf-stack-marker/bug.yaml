# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: "`bpf_get_stack()` gives a context marker as a frame"
severity: medium
trigger: A user who may load BPF programs
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  On an event with `PERF_SAMPLE_CALLCHAIN`, a user stack starts with `PERF_CONTEXT_USER`. On any
  other event it starts with the IP.
cause: |
  `bpf_get_stack_pe()` skips the entries before that marker, and not the marker itself.
symptoms:
  - checks: [test_get_stack_leaves_the_samples_callchain_alone]
    message: "the first frame: expected {}, got 0xfffffffffffffe00"
    example: "the first frame: expected 0x10002a63, got 0xfffffffffffffe00"
