# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: AMD's driver accepts branch counters, and its samples have none
severity: low
trigger: Any user who may sample their own task
kernels: {from: "6.8"}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [branch-speculation]}
upstream:
  status: unreported
  links: []
fix_needs: [{path: include/uapi/linux/perf_event.h, has: "PERF_SAMPLE_BRANCH_COUNTERS_SHIFT"}]
effect: |
  An event asks for `PERF_SAMPLE_BRANCH_COUNTERS`. Its samples lack the word for each branch that
  the ABI promises, so a reader takes later fields for those. `explore` found it.
cause: |
  `lbr_select_map` has no entry for that flag, and a missing entry means that it is supported.
symptoms:
  - checks: [test_branch_counters_are_refused_where_the_cpu_has_none]
    message: "the events with branch counters that were accepted: expected 0, got 1"
  - checks: [explore]
    message: "{:text}: malformed record of type 9 and {} bytes: {why:text}"
    where: >-
      any(words in why for words in ('would need', 'left over', 'unknown ABI word', 'claims',
      'padded'))
    needs: event.has_branches and 'counter' in scenario.branch_filter
    example: "a counter: malformed record of type 9 and 400 bytes: its branch counters would need 128 bytes, and 0 are left"
