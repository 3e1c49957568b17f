# SPDX-License-Identifier: GPL-2.0-only
monitor:
  abi: x86-64
  sources: [monitor.S, snippets.S]
  link: [-nostdlib, -static, -no-pie, "-Wl,--build-id=none,-Ttext-segment=0x100000"]
threads: {abi: x86-64, sources: [threads.c], flags: [-pthread]}
no-userfaultfd: {abi: x86-64, sources: [no-userfaultfd.c]}
cross-modify: {abi: x86-64, sources: [cross-modify.c], flags: [-pthread]}
remapped: {abi: x86-64, sources: [remapped.c]}
bochs-rom:
  abi: x86-64
  sources: [bochs-rom.S]
  link: [-nostdlib, -static, -no-pie, "-Wl,--build-id=none"]
