# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An address filter misses a new mapping of its file, unless some event wants MMAP records
severity: low
trigger: Any user, with Intel PT
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [trace]}
introduced_by:
  commit: "375637bc5249"
  subject: "perf/core: Introduce address range filtering"
upstream:
  status: unreported
  links: []
effect: |
  A trace has a filter for a part of a file. After an exec, or when the file is mapped later, the
  trace stays empty. `perf record` does not meet this, since it asks for MMAP records.
cause: |
  `perf_event_mmap()` returns before `perf_addr_filters_adjust()` while `nr_mmap_events` is 0.
symptoms:
  - checks: [test_a_filter_follows_its_file_without_mmap_records]
    message: "the laps after the exec: expected [100], got []"
