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
symptoms:
  - checks: [Object code reading]
    message: thread__find_map failed
    needs: "output[-2:] == ['Reading object code for memory address: 0', 'thread__find_map failed']"
    example: thread__find_map failed
    sometimes: true
