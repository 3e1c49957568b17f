# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A second mapping of a ring uses up the user's allowance for good
severity: low
trigger: Any user who may sample their own task
kernels: {from: "6.13"}
seen: [7.3.8]
upstream:
  status: unreported
  links:
    - https://lore.kernel.org/r/20260831135038.AEDC61F00A3E@smtp.kernel.org
  note: An automatic review of another patch has pointed it out.
effect: |
  Each further mapping of a ring is charged to the user's `perf_event_mlock_kb`, and never refunded.
  The user's later rings count against `RLIMIT_MEMLOCK`.
cause: |
  `perf_mmap_rb()` and `perf_mmap_aux()` charge every mapping, and `perf_mmap_close()` refunds one.
symptoms:
  - checks: [test_a_second_mapping_costs_nothing]
    message: "the pages that a ring of 9 pins, within the allowance: expected 0, got 9"
  - checks: [explore]
    message: "the scenario has left something behind: root's locked pages"
    needs: >-
      any(sum(scenario.event(each.event) in scenario.ring_mates_of(event) for each in scenario.steps
      if each.action in ('map', 'map_read_only')) > 1 for event in scenario.events)
