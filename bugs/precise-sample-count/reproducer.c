// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU without counter snapshots. The first sample comes after one period. */
#include "../repro.h"

int main(void)
{
	int event = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS), .precise_ip = 2, .disabled = 1,
			 .sample_period = 1000003, .sample_type = PERF_SAMPLE_READ);
	struct perf_event_mmap_page *ring = map_ring(event);

	TRY(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	while (!*(volatile uint64_t *)&ring->data_head)
		;
	return verdict("the count in the first sample", records(ring)[1], 1000003, 1100000);
}
