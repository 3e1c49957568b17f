# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: On arm64, a watchpoint fires again after its signal
severity: low
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
targets: [arm64]
upstream:
  status: in-doubt
  links: []
  note: perf's own tests know it as a limit of arm64, in `tools/perf/tests/tests.h`.
effect: |
  A `sigtrap` watchpoint with a period of 2 signals at every store from the second on. With a
  period of 1, the task never gets past the store.
cause: |
  An arm64 watchpoint fires before its instruction. The signal's handler runs first, and when it
  returns, the same store is counted again.
symptoms:
  - checks: ["test_sigtrap_comes_before_the_task_goes_on[*watchpoint]"]
    message: "the ticks that trapped: expected [2, 4, 6], got [2, 3, 4, 5, 6]"
    example: "the ticks that trapped: expected [2, 4, 6], got [2, 3, 4, 5, 6]"
  - checks:
      - perf_events/sigtrap_threads[sigtrap_threads.enable_event]
      - perf_events/sigtrap_threads[sigtrap_threads.modify_and_enable_event]
      - perf_events/sigtrap_threads[sigtrap_threads.signal_stress]
      - perf_events/sigtrap_threads[sigtrap_threads.signal_stress_with_disable]
    message: "{:word}: Test terminated by timeout"
    example: "signal_stress: Test terminated by timeout"
