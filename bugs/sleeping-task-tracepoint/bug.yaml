# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A tracepoint for a sleeping task is counted but not sampled
severity: medium
trigger: A user who may sample the kernel
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  An event for `sched:sched_waking` on the woken task counts each wake-up, and has no sample of
  any.
cause: |
  `perf_tp_event()` delivers such a hit to the events of a task that is not running.
  `perf_swevent_event()` then drops the sample, because the event is not active.
symptoms:
  - checks: [test_a_tracepoint_for_a_sleeping_task_is_sampled]
    message: "the number of samples in the ring buffer: expected 3, got 0"
    example: "the number of samples in the ring buffer: expected 3, got 0"
