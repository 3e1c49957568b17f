# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: Keep BPF branch snapshots out of the sample's LBR stack
target: x86-cet
mailed:
  author: Dapeng Mi
  subject: "[Patch v5 11/18] perf/x86/intel: Use a dedicated LBR stack for BPF snapshotting"
  message_id: 20261029043914.1395147-12-dapeng1.mi@linux.intel.com
fails_without:
  test_snapshot_leaves_a_shortened_branch_stack_alone: 'malformed record: .* branch stack of \d+ entries would need'
  test_snapshot_leaves_a_pebs_records_branches_alone: the sample has its snapshot's branches, not its record's
  # Repaired by the fixes, which the change makes possible.
  test_snapshot_is_empty_without_a_branch_event: 'with no branch event, a snapshot gave \d+ bytes'
