# SPDX-License-Identifier: GPL-2.0-only
# A CPU's breakpoint fires in any program, so the code lies where no other program has any.
# Checks read the build ID, which not every compiler asks for by itself.
actor-x86-64: {abi: x86-64, sources: &sources [main.c, tasks.c, system.c, work.c, counters.c, detours.c],
  link: &link [-static, "-Wl,--build-id=sha1,-Ttext-segment=0x10000000"],
  flags: &flags [-O0, -fno-pie, -fcf-protection=none]}
actor-i386: {abi: i386, sources: *sources, link: *link, flags: *flags}
