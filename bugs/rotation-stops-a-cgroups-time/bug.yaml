# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A cgroup's time stands still while its counters take turns
severity: medium
trigger: A user who may watch a whole CPU
kernels: {to: "7.2", backports: [6.12.115]}
seen: [6.1.187, 6.18.15]
cpus: {has: [pmu]}
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/e4c7c401c6b9174c0c893084fdaa6a84bd2520d7
  credit: Antoine Huret
  note: It is written for the contexts of Linux 6.2 and later.
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: kernel/events/core.c
    has: "update_context_time(&cpuctx->ctx);\n\t\tupdate_cgrp_time_from_cpuctx(cpuctx, false);"
effect: |
  A CPU has more events than counters, and stays in one cgroup. The times of that cgroup's events are
  wrong, and so are their scaled counts.
cause: |
  `perf_rotate_context()` does not bring the cgroup's time up to date. In Linux 6.1 it does, but it
  also marks that time as stopped, and nothing starts it again.
symptoms:
  - checks: [explore]
    message: "a cgroup's event: time_{which:word}: expected at least {least}, got {got}"
    where: which in ('enabled', 'running') and got < least < 10**12
    needs: &rivals >-
      event.cgroup and sum(other.is_counter and other.cpu in (None, event.cpu) for other in
      scenario.events) > 1
    example: "a cgroup's event: time_enabled: expected at least 1169367, got 376319"
  - checks: [explore]
    message: "a cgroup's event: the count, by its time_running: expected at most {most}, got {got}"
    where: most < got < 10**12
    needs: *rivals
    example: "a cgroup's event: the count, by its time_running: expected at most 1303201, got 1538075"
  # Its two times are equal, as if it had never had to wait.
  - checks: [explore]
    message: "{:text}: the count: expected at least {least}, got {got}"
    where: got < least < 10**12
    needs: >-
      event.cgroup and {'ENABLED', 'RUNNING'} <= {*event.read_format} and
      sum(other.is_counter and other.cpu in (None, event.cpu) for other in scenario.events) > 1
    example: "a counter: the count: expected at least 306537, got 18003"
