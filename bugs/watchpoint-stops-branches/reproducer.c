// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU with LBR. A sample in a loop should have that loop's branch as its newest. */
#include "../repro.h"
#include <linux/hw_breakpoint.h>

extern const char loop[], end[];
static volatile uint32_t watched;

int main(void)
{
	int event = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS), .sample_period = 100003,
			 .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK,
			 .branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY);
	struct perf_event_mmap_page *ring = map_ring(event);
	int stale = 0;

	OPEN(0, -1, -1, 0, .type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_W,
	     .bp_addr = (uintptr_t)&watched, .bp_len = sizeof(watched), .exclude_kernel = 1);
	for (int round = 0; round < 20; round++) {
		long laps = 45000;

		watched = round;
		asm volatile("loop: dec %0; jnz loop; end:" : "+r"(laps) :: "cc");
		getppid();
	}
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	/* The header, the IP, the number of branches, and the newest one's source and target. */
	for (uint64_t *at = records(ring); at < records(ring) + ring->data_head / 8; at += *at >> 51)
		stale += at[1] >= (uintptr_t)loop && at[1] < (uintptr_t)end &&
			 (!at[2] || at[4] != (uintptr_t)loop);
	return verdict("the samples in the loop whose newest branch is another", stale, 0, 1);
}
