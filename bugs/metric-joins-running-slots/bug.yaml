# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A topdown group loses its counts if a metric joins it while it runs
severity: low
trigger: Any user who may count their own task, on Ice Lake or later
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [topdown]}
introduced_by:
  commit: "59a854e2f3b9"
  subject: "perf/x86/intel: Support TopDown metrics on Ice Lake"
upstream:
  status: unreported
  links: []
effect: |
  An event for the slots is counting, and a metric is opened in its group. The next read lacks the
  slots since then, and a metric can exceed them. The perf tool opens its groups disabled, and does
  not meet this. `explore` found it.
cause: |
  `intel_pmu_hw_config()` makes the running leader a topdown event. Its counter did not start at 0,
  and that raw value is saved and subtracted from later readings.
symptoms:
  - checks: [test_a_metric_joins_slots_that_are_counting]
    message: "the slots of both loops: expected 600000 to 1099511627776, got {got}"
    where: got < 600000
    example: "the slots of both loops: expected 600000 to 1099511627776, got 301000"
  - checks: [explore]
    message: "a counter: a metric has {metric} slots, of only {slots}"
    where: slots < metric < 1 << 48
    needs: event.source == 'slots' and ('disabled' not in event.flags or scenario.does(['enable']))
    example: "a counter: a metric has 265 slots, of only 2"
    sometimes: true
