// SPDX-License-Identifier: GPL-2.0-only
/* It traces a function of its own that it has mapped anew. No other profiler may run. */
#include "../repro.h"

#define PAGE 4096

static __attribute__((noinline, aligned(PAGE))) void traced(void)
{
	asm volatile("");
}

int main(void)
{
	long offset = (const char *)traced - __executable_start;
	int file = TRY(open("/proc/self/exe", O_RDONLY));
	int event = OPEN(0, -1, -1, 0, .exclude_kernel = 1, .disabled = 1,
			 .type = number_in("/sys/bus/event_source/devices/intel_pt/type"));
	struct perf_event_mmap_page *ring = map_ring(event);
	uint64_t entries = 0;
	unsigned char *trace;
	void (*copy)(void);
	char filter[64];

	ring->aux_offset = ring->data_offset + ring->data_size;
	ring->aux_size = 16 * PAGE;
	trace = (void *)TRY(mmap(NULL, ring->aux_size, PROT_READ | PROT_WRITE, MAP_SHARED, event,
				 ring->aux_offset));
	sprintf(filter, "filter %#lx/1@/proc/self/exe", offset);
	TRY(ioctl(event, PERF_EVENT_IOC_SET_FILTER, filter));
	copy = (void *)TRY(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, offset));
	TRY(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	copy();
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	/* A MODE.Exec packet of 64-bit code comes with each entry to the filter's range. */
	for (uint64_t at = 1; at < ring->aux_head; at++)
		entries += trace[at - 1] == 0x99 && trace[at] == 1;
	return verdict("the entries to the function", entries, 1, 10);
}
