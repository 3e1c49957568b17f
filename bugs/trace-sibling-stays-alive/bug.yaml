# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A sibling that needs a trace outlives it
severity: low
trigger: Any user who may trace their own task, with Intel PT
kernels: {from: "5.4", to: "6.15.3", backports: [6.1.185, 6.12.35]}
seen: [6.1.176]
targets: [x86-cet]
cpus: {has: [trace]}
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/61988e36dc5457cdff7ae7927e8d9ad1419ee998
  credit: Peter Zijlstra
  tried: Linux 6.12.117 and 7.3.8 have it, and pass the check.
fixed_in_source:
  - path: kernel/events/core.c
    has: "__event_disable(iter, ctx, PERF_EVENT_STATE_ERROR);"
effect: |
  A trace's event is closed. A sibling that sampled its AUX ring should go into the error state, and
  is scheduled again instead.
cause: |
  `perf_put_aux_event()` sets the state of the event that is leaving, and not that of the sibling.
symptoms:
  - checks: [test_a_sibling_that_uses_a_trace_ends_with_it]
    message: >-
      the bytes that read() gives for the sampler, and for a plain one: expected [0, 8], got [8, 8]
