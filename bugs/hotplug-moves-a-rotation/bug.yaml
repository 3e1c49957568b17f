# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: After hotplug, another CPU rotates a CPU's counters
severity: medium
trigger: Root, who takes a CPU off line and back within one multiplexing interval
kernels: {}
seen: [7.3.8]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
fix_needs: [{path: include/linux/perf_event.h, has: "* __percpu *cpu_pmu_context;"}]
effect: |
  Counters take turns on a CPU that goes off line and soon comes back. They are then put on the
  wrong CPU's PMU, and count nothing of their task. x86 warns in `x86_pmu_del()`, and on arm64 a
  counter stays in use for good, or its count gains multiples of 2^32. `explore` found it.
cause: |
  The pending timer of `perf_mux_hrtimer_restart()` moves to another CPU, and nothing cancels it.
symptoms:
  - checks: [test_counters_take_turns_on_a_cpu_that_has_come_back]
    message: "kernel fault: WARNING: {:text} x86_pmu_del+{}/{}"
    example: "kernel fault: WARNING: arch/x86/events/core.c:1689 at x86_pmu_del+0xaf/0x1ef"
    targets: [x86-cet]
  - checks: [test_counters_take_turns_on_a_cpu_that_has_come_back]
    message: "the scenario has left something behind: a CPU's counters"
    targets: [arm64]
  - checks: [test_counters_take_turns_on_a_cpu_that_has_come_back]
    message: "a counter: the count: expected at most {most}, got {got}"
    where: got % 4294967296 <= most < 4294967296 <= got < 64 * 4294967296
    example: "a counter: the count: expected at most 75329800, got 21474847703"
    targets: [arm64]
    sometimes: true
  - checks: [explore]
    message: "kernel fault: WARNING: {:text} x86_pmu_del+{}/{}"
    needs: scenario.turns('online') and sum(other.is_counter for other in scenario.events) > 1
    example: "kernel fault: WARNING: arch/x86/events/core.c:1689 at x86_pmu_del+0xaf/0x1ef"
    targets: [x86-cet]
    sometimes: true
  - checks: [explore]
    message: "the scenario has left something behind: a CPU's counters"
    needs: scenario.turns('online') and sum(other.is_counter for other in scenario.events) > 1
    sometimes: true
