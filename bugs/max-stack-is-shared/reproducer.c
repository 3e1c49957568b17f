// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU with LBR. An event with no limit of its own should get more than two branches. */
#include "../repro.h"

#define BRANCHES .sample_period = 100003, .sample_type = PERF_SAMPLE_BRANCH_STACK, \
		 .branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY

int main(void)
{
	/* The first may get a fixed counter, which is served last. */
	int first = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS), BRANCHES, .sample_max_stack = 2,
			 .disabled = 1);
	struct perf_event_mmap_page *ring;
	int cut = 0;

	OPEN(0, -1, first, 0, HARDWARE(INSTRUCTIONS), BRANCHES, .sample_max_stack = 2);
	ring = map_ring(OPEN(0, -1, first, 0, HARDWARE(INSTRUCTIONS), BRANCHES));
	TRY(ioctl(first, PERF_EVENT_IOC_ENABLE, 0));
	for (volatile int i = 0; i < 400000; i++)
		;
	TRY(ioctl(first, PERF_EVENT_IOC_DISABLE, 0));
	for (uint64_t *at = records(ring); at < records(ring) + ring->data_head / 8; at += *at >> 51)
		cut += at[1] == 2;
	return verdict("the samples with just two branches", cut, 0, 1);
}
