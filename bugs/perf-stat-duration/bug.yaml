# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: "`perf stat` gives a command a `duration_time` of 0"
severity: medium
trigger: Whoever runs `perf stat` on a command
# It came with the perf of 7.1, which also samples a ready kernel of any age.
kernels: {}
seen: [7.3.8]
introduced_by:
  commit: "0b18bced5444"
  subject: "perf tool_pmu: Make tool PMU events respect enable/disable"
upstream:
  status: mailed
  credit: TAKANO Mitsuhiro and Ian Rogers
  links:
    - https://lore.kernel.org/r/20261023101256.1752713-1-takano32@gmail.com
    - https://lore.kernel.org/r/20261123071913.653315-8-irogers@google.com
  tried: Each of the two patches, alone on Linux 7.3.8 with the topics, ends the bug.
fix_needs: [{path: tools/perf/util/tool_pmu.h, has: "evsel__tool_pmu_enable("}]
effect: |
  `duration_time`, `user_time` and `system_time` are 0, and a plain `perf stat true` prints "nan
  CPUs". With `-a` or `-D`, `duration_time` is right.
cause: |
  perf opens a command's events disabled, and leaves it to the kernel to enable them at the exec.
  These three exist only in perf, and `enable_counters()` in `tools/perf/builtin-stat.c` does not
  start them.
symptoms:
  - checks: [test_perf_stat_times_a_program]
    message: "perf stat's duration_time: expected {} to {}, got 0"
    example: "perf stat's duration_time: expected 50000000 to 212000000, got 0"
