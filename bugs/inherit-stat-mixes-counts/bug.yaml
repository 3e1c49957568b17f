# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: inherit_stat mixes the counts of different events
severity: medium
trigger: Any user who may count their own task
kernels: {}
seen: [7.3.8]
upstream:
  status: mailed
  links:
    - https://lore.kernel.org/r/20260303142948.GA3698720@noisy.programming.kicks-ass.net
  note: The fix is a draft.
effect: |
  A task has several inherited events, one of them with `inherit_stat`. Once it has switched
  straight to its child, one event has part of another's count.
cause: |
  `perf_event_sync_stat()` swaps counts between the two tasks' lists, place by place. The parent's
  list is in the order of opening, and a child's in that of the group tree, which goes by CPU and
  PMU.
symptoms:
  - checks: [test_inherit_stat_keeps_each_count_with_its_event]
    message: "the two counts: expected [42, 0], got [{ticks}, {dummy}]"
    where: ticks + dummy == 42 and 0 < dummy <= 42
    example: "the two counts: expected [42, 0], got [29, 13]"
