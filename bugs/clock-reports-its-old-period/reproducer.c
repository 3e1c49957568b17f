// SPDX-License-Identifier: GPL-2.0-only
/* After PERF_EVENT_IOC_PERIOD, a clock's samples should have the new period. */
#include "../repro.h"

int main(void)
{
	int event = OPEN(0, -1, -1, 0, SOFTWARE(CPU_CLOCK), .sample_period = 100 * MS,
			 .sample_type = PERF_SAMPLE_PERIOD, .disabled = 1);
	struct perf_event_mmap_page *ring = map_ring(event);

	TRY(ioctl(event, PERF_EVENT_IOC_PERIOD, &(uint64_t){ MS }));
	TRY(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	/* A sample is its header and its period. */
	while (ring->data_head < 3 * 16)
		burn(MS);
	return verdict("the third sample's period", records(ring)[5], MS, MS);
}
