# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A disabled uncore event starts to count when its CPU goes offline
severity: low
trigger: A user who may watch a whole CPU, once root has taken that CPU offline
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [energy]}
introduced_by:
  commit: "0cda4c023132"
  subject: "perf: Introduce perf_pmu_migrate_context()"
upstream:
  status: unreported
  links: []
effect: |
  An event of a package's PMU is disabled, or was never enabled. When its CPU goes offline, the
  event moves to another CPU of the package, and counts from then on.
cause: |
  `perf_remove_from_context()` turns each event off, so `__perf_pmu_install_event()` turns each on.
symptoms:
  - checks: [test_a_disabled_event_stays_so_when_it_moves]
    message: "the count of an event that was never enabled: expected 0, got {count}"
    where: 0 < count < 1 << 50
    example: "the count of an event that was never enabled: expected 0, got 0x414fc0000"
