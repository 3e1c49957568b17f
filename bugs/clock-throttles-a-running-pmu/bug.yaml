# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A clock throttles its group while the PMU runs
severity: medium
trigger: A user who may sample the kernel, once the kernel has lowered its sample rate
kernels: {from: "6.16"}
seen: [7.3.8]
targets: [x86-cet]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
effect: |
  A sampling `cpu-clock` or `task-clock` shares a group with a sampling counter, and both are near
  the rate limit. The kernel warns in `x86_pmu_stop()`. `explore` found it.
cause: |
  `perf_event_throttle_group()` stops every member. From a clock's timer, it does so without
  `perf_pmu_disable()`. The counter's NMI can then come inside `x86_pmu_stop()`, throttle the group
  again and stop the same counter, which the outer call finds stopped already. Older kernels
  throttle each event by itself.
symptoms:
  - checks: [test_a_counter_overflows_while_a_clock_throttles_their_group]
    message: "kernel fault: WARNING: {:text} x86_pmu_stop+{}/{}"
    example: "kernel fault: WARNING: arch/x86/events/core.c:1645 at x86_pmu_stop+0x4a/0x7a"
  - checks: [explore]
    message: "kernel fault: WARNING: {:text} x86_pmu_stop+{}/{}"
    needs: >-
      any(counter.is_counter and counter.period for clock in scenario.events if clock.period and
      clock.source.endswith('-clock') for counter in scenario.group_of(clock))
    example: "kernel fault: WARNING: arch/x86/events/core.c:1645 at x86_pmu_stop+0x4a/0x7a"
    sometimes: true
  - checks: [verify]
    message: "kernel fault: WARNING: {:text} x86_pmu_stop+{}/{}"
    example: "kernel fault: WARNING: arch/x86/events/core.c:1645 at x86_pmu_stop+0x4a/0x7a"
    sometimes: true
