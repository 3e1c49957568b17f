# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: On arm64, the next task may read the counters too
severity: high
trigger: Any user, where `kernel.perf_user_access` is 1
kernels: {}
seen: [7.3.8]
targets: [arm64]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
  note: It may cross a privilege boundary. No fix was found.
effect: |
  After a task with a user-readable counter has run on a CPU, a task with no event at all can read
  that CPU's counters, which still hold the first task's counts. It should get `SIGILL`.
  So can the first task, once it has closed its event.
cause: |
  Only `armv8pmu_start()` takes the access away, and `armpmu_enable()` does not call it when no
  counter is in use.
symptoms:
  - checks: [test_only_a_task_with_an_event_may_read_a_counter]
    message: "in another task on that CPU: expected EFAULT, got OK"
    example: "in another task on that CPU: expected EFAULT, got OK"
  - checks: [test_only_a_task_with_an_event_may_read_a_counter]
    message: "after the event: expected EFAULT, got OK"
    example: "after the event: expected EFAULT, got OK"
