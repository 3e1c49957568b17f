# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An event that has used up a refresh stays stopped after the next one
severity: medium
trigger: Any user who may sample their own task
kernels: {from: "6.17", to: "7.3.4"}
seen: [7.3.4, 7.2.12]
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/fb3f6b21b04f1e8b8982e90e9bf62db9f0dcb5e4
  note: That commit is the fix for tracepoints.
  credit: Paolo Bertinetti
  tried: Linux 7.3.8 has it, and passes the checks.
fixed_in_source:
  - path: kernel/trace/trace_event_perf.c
    has: "hwc->state = (flags & PERF_EF_START) ? 0 : PERF_HES_STOPPED;"
  - path: kernel/events/hw_breakpoint.c
    has: "bp->hw.state = (flags & PERF_EF_START) ? 0 : PERF_HES_STOPPED;"
effect: |
  A tracepoint or breakpoint that has used up `PERF_EVENT_IOC_REFRESH` stays stopped after the
  next.
cause: |
  The last overflow stops the event, and enabling it again leaves it marked as stopped.
symptoms:
  - checks: [test_refresh_allows_so_many_overflows]
    message: "the count a tick after a refresh: expected 5, got 4"
    example: "the count a tick after a refresh: expected 5, got 4"
  - checks: [explore]
    message: "{:text} {what:word}: expected {least:bound}, got {got}"
    where: what in ('count', 'samples', 'SIGTRAPs') and got < least < 10**12
    needs: &twice >-
      event.counts.kind not in ('counter', 'clock') and scenario.before(['refresh', 'enable'],
      [event]).does(['refresh'], [event])
    example: "a tracepoint: the number of samples: expected at least 2, got 1"
  # It never uses the second up, and so stays enabled.
  - checks: [explore]
    message: "the number of {:word} records: expected 0, got {got}"
    where: 0 < got < 10**6
    needs: *twice
    example: "the number of FORK records: expected 0, got 1"
