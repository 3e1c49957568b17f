# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Two CPUs can be made to write to one ring
severity: low
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
upstream:
  status: in-doubt
  links: []
  note: The loss is real, but the check demands one particular fix.
effect: |
  An inherited event that is bound to no CPU is redirected to another event's ring. When parent
  and child run at once, samples vanish, although the ring has room. The reproducer shows the
  loss. The check asks only that the redirection is refused, and `explore` makes no such scenario.
cause: |
  A ring's head is moved with operations that are atomic only on one CPU. `perf_mmap()` refuses
  such an event a ring of its own, but `perf_event_set_output()` lets it have another's.
symptoms:
  - checks: [test_an_inherited_event_on_any_cpu_gets_no_buffer]
    message: "SET_OUTPUT: expected EINVAL, got OK"
    example: "SET_OUTPUT: expected EINVAL, got OK"
