# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A precise sample's own count is a period behind
severity: medium
trigger: Any user who may sample their own task
kernels: {}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [precise]}
upstream:
  status: mailed
  links:
    - https://lore.kernel.org/r/20260928074309.898043-1-dapeng1.mi@linux.intel.com
  note: Patch 8 of the series. It shows the same symptom on a real Sapphire Rapids.
effect: |
  With `PERF_SAMPLE_READ` and a fixed period, the first sample of a precise event has the count 0,
  or that of the last task switch. Later ones are behind too, while its siblings' counts are up to
  date. It takes a PEBS record that has no counter values.
cause: |
  `__intel_pmu_pebs_last_event()` writes the sample first, and adds the period to the count
  afterwards.
symptoms:
  - checks: ["test_a_counters_sample_has_its_groups_counts[*precise]"]
    message: >-
      a sample's counts.values: expected [{end} to {}, {low} to {high}], got [{own}, {sibling}]
    where: end - 10007 <= own < end and low <= sibling <= high <= low + 201
    example: "a sample's counts.values: expected [10007 to 10107, 4641 to 4841], got [0, 4741]"
