# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: On Intel, a sample has the next period in place of its own
severity: low
trigger: Any user who may sample their own task
kernels: {to: "6.15"}
seen: [6.12.117]
targets: [x86-cet]
cpus: {has: [pmu], lacks: [ibs]}
upstream:
  status: merged
  links:
    - https://git.kernel.org/linus/1734d98fbcce343eafba16e18e3a3001b3e94ab5
  credit: Mark Barnett
  tried: Linux 7.3.8 has it.
fixed_in_source:
  - path: arch/x86/events/intel/core.c
    has: "perf_sample_data_init(&data, 0, last_period);"
effect: |
  While a frequency changes a counter's period, each sample gets the weight of the one after it.
cause: |
  `handle_pmi_common()` reads `last_period` after it has started the next period.
symptoms:
  - checks: [explore]
    message: >-
      {:text}: the period is {period}, but the CPU ran only {least} to {most} instructions since the
      event's last sample
    where: least <= most < period < 2**47
    needs: "'freq' in event.flags and not event.precise"
    example: >-
      a counter: the period is 283531, but the CPU ran only 252377 to 252417 instructions since the
      event's last sample
    sometimes: true
