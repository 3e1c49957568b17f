# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A pinned event that gets no counter wakes its reader under a raw lock
severity: low
trigger: Any user who may count their own task
kernels: {from: "6.15", to: "6.19"}
seen: [6.18.15]
cpus: {has: [pmu]}
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/486ff5ad49bc50315bcaf6d45f04a33ef0a45ced
  credit: Namhyung Kim
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "POLL_ERR;\n\n\t\t\tevent->pending_wakeup = 1;"
effect: |
  A pinned event with a ring goes into the error state, and lockdep reports an invalid wait context.
cause: |
  `merge_sched_in()` calls `perf_event_wakeup()` under the context's raw lock. A wait queue's lock
  may sleep on `PREEMPT_RT`.
symptoms:
  - checks: [explore]
    message: "kernel fault: [ BUG: Invalid wait context ]"
    needs: >-
      scenario.does(['map', 'map_read_only']) and any('pinned' in other.flags for other in
      scenario.events)
    sometimes: true
