// SPDX-License-Identifier: GPL-2.0-only
/* It takes a little of its own trace, and then lets the ring fill. No other profiler may run. */
#include "../repro.h"

#define PAGE 4096

static void trace_laps(int event, int laps)
{
	TRY(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	for (volatile int i = 0; i < laps; i++)
		;
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
}

int main(void)
{
	int event = OPEN(0, -1, -1, 0, .exclude_kernel = 1, .disabled = 1,
			 .type = number_in("/sys/bus/event_source/devices/intel_pt/type"));
	volatile struct perf_event_mmap_page *ring = map_ring(event);

	ring->aux_offset = ring->data_offset + ring->data_size;
	ring->aux_size = 4 * PAGE;
	TRY(mmap(NULL, ring->aux_size, PROT_READ | PROT_WRITE, MAP_SHARED, event, ring->aux_offset));
	trace_laps(event, 100);
	ring->aux_tail = ring->aux_head;
	/* Into the second half, and further into its page than the tail is. */
	while (ring->aux_head < 2 * PAGE + PAGE / 2)
		trace_laps(event, 1000);
	trace_laps(event, 1000000);
	return verdict("the unread bytes", ring->aux_head - ring->aux_tail, 0, ring->aux_size);
}
