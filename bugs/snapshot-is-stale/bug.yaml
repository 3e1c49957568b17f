# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: With no branch event, a BPF snapshot returns old entries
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
    has: "intel_pmu_lbr_read(&buf->head, buf->branches, buf->branch_counters);"
  - path: arch/x86/events/intel/lbr.c
    has: "stack->nr = 0;"
  - path: arch/x86/events/amd/core.c
    has: "/* Nothing is read while the CPU has no LBR user. */"
effect: |
  With no branch event on the CPU, a snapshot returns the entries of the last one, which may be
  another task's. The default kernel has the fix, among those of the topic `lbr-bpf-snapshot`, so
  see the bug with `--plain`.
cause: |
  The driver reads nothing while the CPU has no user of the LBR, and `bpf_get_branch_snapshot()`
  copies what the buffer still holds. AMD's driver has the same fault.
symptoms:
  - checks: [test_snapshot_is_empty_without_a_branch_event]
    message: "with no branch event, a snapshot gave {size} bytes"
    # Every slot of Intel's LBR, or of AMD's.
    where: size in (32 * 24, 16 * 24)
    example: "with no branch event, a snapshot gave 768 bytes"
