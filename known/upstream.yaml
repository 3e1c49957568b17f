# SPDX-License-Identifier: GPL-2.0-only
# For --known upstream: bugs of plain and distribution kernels. docs/findings.md describes each.
# A range holds the releases in which a bug was seen, and those that its fix says have it.
format: 1
failures:
  - checks: [explore]
    symptom: "kernel fault: mm/pgtable-generic.c:#: bad pmd #(#)"
    sometimes: true
    targets: [x86-cet]
    kernels: {from: "7.2", to: "7.3"}
    reason: With page-table isolation, a sample's page size hangs the kernel
    link: docs/findings.md#with-page-table-isolation-a-samples-page-size-hangs-the-kernel
