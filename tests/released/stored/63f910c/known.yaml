# A first draft for --known. Give each entry its reason and a link to the bug's report.
# In a symptom, # stands for any number or address. Put back those that must not vary.
format: 1
failures:
- checks:
  - test_snapshot_in_a_uprobe
  symptom: 'snapshot at #: branch #: expected #, got #'
  targets:
  - x86-cet
  kernels:
    from: '7.3'
    to: '7.3'
  link: not reported yet
- checks:
  - test_snapshot_leaves_a_shortened_branch_stack_alone
  symptom: 'malformed record: #: offset #: a sample record of # bytes: its branch stack of # entries would need # bytes, and # are left'
  targets:
  - x86-cet
  kernels:
    from: '7.3'
    to: '7.3'
  link: not reported yet
- checks:
  - test_snapshot_leaves_a_pebs_records_branches_alone
  symptom: 'branch #: expected #, got #'
  targets:
  - x86-cet
  kernels:
    from: '7.3'
    to: '7.3'
  link: not reported yet
- checks:
  - test_snapshot_is_empty_without_a_branch_event
  symptom: 'with no branch event, a snapshot gave # bytes'
  targets:
  - x86-cet
  kernels:
    from: '7.3'
    to: '7.3'
  link: not reported yet
