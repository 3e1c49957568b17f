// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU with adaptive PEBS or newer. A sample's newest branch should lead to its IP. */
#include "../repro.h"

#define BRANCHES .sample_period = 100003, .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK, \
		 .branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY

extern const char first[], second[], end[];

int main(void)
{
	int plain = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS), BRANCHES, .disabled = 1);
	int precise = OPEN(0, -1, plain, 0, HARDWARE(INSTRUCTIONS), BRANCHES, .precise_ip = 2,
			   .wakeup_events = 1);
	struct perf_event_mmap_page *ring = map_ring(plain);
	long laps = 80000;
	int wrong = 0;

	map_ring(precise);
	TRY(ioctl(plain, PERF_EVENT_IOC_ENABLE, 0));
	asm volatile("first: .rept 24; nop; .endr; jmp second; nop\n"
		     "second: .rept 24; nop; .endr; dec %0; jnz first; end:" : "+r"(laps) :: "cc");
	TRY(ioctl(plain, PERF_EVENT_IOC_DISABLE, 0));
	/* The header, the IP, the number of branches, and the newest one's source and target. */
	for (uint64_t *at = records(ring); at < records(ring) + ring->data_head / 8; at += *at >> 51)
		wrong += at[1] >= (uintptr_t)second && at[1] < (uintptr_t)end && at[2] &&
			 at[4] == (uintptr_t)first;
	return verdict("the samples in the second half whose newest branch leads to the first", wrong, 0, 0);
}
