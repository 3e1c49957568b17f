# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A clock's samples report its old period
severity: low
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
upstream:
  status: unreported
  links: []
effect: |
  After `PERF_EVENT_IOC_PERIOD` on `cpu-clock` or `task-clock`, samples come at the new period. Their
  `PERF_SAMPLE_PERIOD` stays the one that the event was opened with, so a profile gives them the
  wrong weight.
cause: |
  `perf_swevent_hrtimer()` puts `hw.last_period` in the sample and sets its timer by
  `hw.sample_period`. Nothing brings the first up to date for a clock.
symptoms:
  - checks: [test_a_clock_takes_a_new_period_in_each_state]
    message: "a sample's period: expected 1000000, got {got}"
    where: got == 1 << 40
    example: "a sample's period: expected 1000000, got 0x10000000000"
