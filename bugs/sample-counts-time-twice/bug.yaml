# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A sample during a `read()` has its last time slice twice
severity: low
trigger: A user who may sample the kernel
kernels: {}
seen: [7.3.8]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
effect: |
  A counter samples with `PERF_SAMPLE_READ`, and its NMI comes while the event is being read. The
  sample's `time_enabled` and `time_running` are too large, by all the time since the last `read()`
  or task switch. The window is a few instructions wide. `explore` found it.
cause: |
  `perf_event_update_time()` stores the new totals before their timestamp. In between,
  `calc_timer_values()` adds the same time again.
symptoms:
  - checks: [test_a_sample_during_a_read_has_its_times]
    targets: [x86-cet]
    message: &message "a counter: a sample's time_{which:word}: expected at most {most}, got {got}"
    where: &where which in ('enabled', 'running') and most < got < 2 * most
    example: &example "a counter: a sample's time_enabled: expected at most 78060, got 92280"
  # A read masks an Arm counter's ordinary interrupt.
  - checks: [test_a_sample_during_a_read_has_its_times]
    cpus: {has: [pseudo-nmi]}
    message: *message
    where: *where
    example: *example
  - checks: [explore]
    message: "{:text}: a {:word}'s time_{which:word}: expected at most {most}, got {got}"
    where: which in ('enabled', 'running') and most < got < 2 * most
    needs: >-
      scenario.does(['read_counts']) and any(other.is_counter and other.period and 'exclude_kernel'
      not in other.flags for other in scenario.events)
    example: "a counter: a sample's time_enabled: expected at most 11233, got 13969"
    sometimes: true
