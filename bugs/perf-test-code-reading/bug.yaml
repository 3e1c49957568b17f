# SPDX-License-Identifier: GPL-2.0-only
format: 1
title: perf's code reading test does not expect a sample to skid
severity: low
trigger: Whoever runs `perf test`
kernels: {}
seen: [7.3.8]
cpus: {has: [pmu]}
upstream:
  status: unreported
  links: []
effect: |
  "Object code reading" fails now and then.
cause: |
  A user-only sample that skids into the kernel has an IP of 0, and the test requires a mapping
  for every IP. Whether one skids is chance.
symptoms: []
