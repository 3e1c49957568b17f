# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: A BPF snapshot has entries that are not its own
severity: medium
trigger: A user who may load BPF programs
kernels: {}
seen: [7.3.8, 7.2.12, 6.19.14, 6.16.3, 6.12.117]
targets: [x86-cet]
cpus: {has: [branch-stack]}
upstream:
  status: unreported
  links: []
fixed_in_source:
  - path: arch/x86/events/intel/core.c
    has: "intel_pmu_enable_global_ctrl();"
  - path: arch/x86/events/amd/core.c
    has: "cnt = min_t(unsigned int, cnt, cpuc->lbr_stack.nr);"
effect: |
  A snapshot from a uprobe has wrong entries. On Debian's 7.2.12-rt, the oldest entry of a
  snapshot in an overflow handler has also been seen to repeat the one before it. The default
  kernel has the fix, in the base of the topic `lbr-bpf-snapshot`, so see the bug with `--plain`.
cause: |
  From reading the code, `bpf_get_branch_snapshot()` returns all 32 slots even if the kernel's
  filter has removed a branch. AMD's driver has the same fault.
symptoms:
  - checks: [test_snapshot_in_a_uprobe]
    message: &left_over "snapshot at {}: its last entries are left over from another read"
    example: &example "snapshot at 0x402016: its last entries are left over from another read"
  - checks: [test_snapshot_in_an_overflow_handler]
    message: *left_over
    example: *example
    sometimes: true
