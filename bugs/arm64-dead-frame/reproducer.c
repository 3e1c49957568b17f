// SPDX-License-Identifier: GPL-2.0-only
/* For arm64 with CONFIG_CC_OPTIMIZE_FOR_SIZE. This makes the kernel warn in arch_stack_walk(). */
#include "../repro.h"

int main(void)
{
	for (int cpu = 0; cpu < 2; cpu++)
		map_ring(OPEN(-1, cpu, -1, 0, TRACEPOINT("power/cpu_idle"),
			      .sample_type = PERF_SAMPLE_CALLCHAIN));
	sleep(1);
	puts("see the kernel's log");
	return 2;
}
