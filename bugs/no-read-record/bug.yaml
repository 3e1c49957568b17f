# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: An exiting child writes no READ record
severity: medium
trigger: Any user who may count their own task
kernels: {from: "6.12", to: "6.12"}
seen: [6.12.117]
upstream:
  status: merged
  links: []
  note: Later kernels do not have it. The fix has not been traced.
effect: |
  With `inherit_stat`, an exiting child writes no record of its count.
cause: |
  It has not been traced.
symptoms: []
