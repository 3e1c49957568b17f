# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A task's call-stack data is released twice
severity: high
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [call-stack]}
upstream:
  status: mailed
  links:
    - https://lore.kernel.org/r/179139291278.1120510.13167877618594247003@gmail.com
effect: |
  An event in call-stack mode is freed while the task that it was made for exits. The kernel logs
  `refcount_t: underflow; use-after-free` in `detach_task_ctx_data()`. It is a rare race, so no
  check waits for it, and the suites end their tasks one at a time. The reproducer needs under
  half a minute on a busy host.
cause: |
  The event holds the only reference to that data. `perf_event_exit_task()` drops one too, which
  is meant for a system-wide event. That is harmless only once the first has cleared the task's
  pointer.
symptoms: []
