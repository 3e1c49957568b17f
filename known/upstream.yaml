# SPDX-License-Identifier: GPL-2.0-only
# For --known upstream: bugs of plain and distribution kernels. docs/findings.md describes each.
# A range holds the releases in which a bug was seen, and those that its fix says have it.
format: 1
failures:
  - checks: [test_skid_into_the_kernel_shows_no_kernel_register]
    symptom: "intr ABI word: expected 0, got 2"
    kernels: &before_the_skid_fix {from: "6.12", to: "7.2"}
    reason: &skid A user-only sample that skids into the kernel shows the kernel's IP and registers
    link: &skid_fix https://git.kernel.org/linus/166f10836a653dfa280d4335603b52f685b8b1ef
  - checks: [test_user_only_event_samples_user_mode]
    symptom: there is a kernel IP in a user-only sample
    sometimes: true
    kernels: *before_the_skid_fix
    reason: *skid
    link: *skid_fix

  - checks: [test_snapshot_in_a_uprobe]
    symptom: "snapshot at #: branch #: expected #, got #"
    targets: [x86-cet]
    kernels: &without_the_lbr_series {from: "6.12", to: "7.3"}
    reason: A BPF snapshot in a uprobe has wrong entries
    link: &findings docs/findings.md#a-bpf-snapshot-overwrites-the-samples-branch-stack
  - checks: [test_snapshot_in_an_overflow_handler]
    symptom: "snapshot at #: branch 31: expected #, got #"
    sometimes: true
    targets: [x86-cet]
    kernels: *without_the_lbr_series
    reason: The oldest entry of a BPF snapshot repeats the one before it
    link: *findings
  - checks: [test_snapshot_is_empty_without_a_branch_event]
    symptom: "with no branch event, a snapshot gave # bytes"
    targets: [x86-cet]
    kernels: *without_the_lbr_series
    reason: With no branch event, a BPF snapshot returns old entries
    link: *findings
  - checks: [test_snapshot_leaves_a_pebs_records_branches_alone]
    symptom: "branch #: expected #, got #"
    targets: [x86-cet]
    kernels: *without_the_lbr_series
    reason: &snapshot A BPF snapshot overwrites the sample's branch stack
    link: &lbr_series https://lore.kernel.org/r/20261029043914.1395147-12-dapeng1.mi@linux.intel.com
  - checks: [test_snapshot_leaves_a_shortened_branch_stack_alone]
    symptom: >-
      malformed record: #: offset #: a sample record of 240 bytes:
      its branch stack of # entries would need # bytes, and 208 are left
    targets: [x86-cet]
    kernels: *without_the_lbr_series
    reason: *snapshot
    link: *lbr_series
  - checks: [test_snapshot_leaves_a_shortened_branch_stack_alone]
    symptom: the sample has 32 branches, and its limit is 8
    targets: [x86-cet]
    kernels: {from: "6.12", to: "6.12"}
    reason: *snapshot
    link: *lbr_series

  - checks: [explore]
    symptom: "kernel fault: mm/pgtable-generic.c:#: bad pmd #(#)"
    sometimes: true
    targets: [x86-cet]
    kernels: {from: "7.2", to: "7.3"}
    reason: With page-table isolation, a sample's page size hangs the kernel
    link: docs/findings.md#with-page-table-isolation-a-samples-page-size-hangs-the-kernel
