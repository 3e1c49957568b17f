# SPDX-License-Identifier: GPL-2.0-only
# A CPU's breakpoint fires in any program, so the code lies where no other program has any.
# Checks read the build ID, which not every compiler asks for by itself.
actor-arm64: {abi: arm64, sources: &sources [main.c, tasks.c, system.c, work.c, counters.c, detours.c],
  link: &link [-static, "-Wl,--build-id=sha1,-Ttext-segment=0x10000000"],
  flags: [-O0, -mbranch-protection=none]}
# The kernel can follow only APCS frames in a 32-bit task.
actor-arm32: {abi: arm32, sources: *sources, link: *link, flags: [-O0, -marm, -mapcs-frame]}
