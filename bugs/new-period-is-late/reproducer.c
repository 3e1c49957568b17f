// SPDX-License-Identifier: GPL-2.0-only
/* PERF_EVENT_IOC_PERIOD should take effect at once, also for a software event that is counting. */
#include "../repro.h"

#define FAULTS 50

int main(void)
{
	size_t page = getpagesize();
	char *memory = (char *)TRY(mmap(NULL, FAULTS * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int event = OPEN(-1, 1, -1, 0, SOFTWARE(PAGE_FAULTS), .sample_period = 1000000);
	struct perf_event_mmap_page *ring = map_ring(event);

	move_to(1);
	TRY(ioctl(event, PERF_EVENT_IOC_PERIOD, &(uint64_t){ 5 }));
	for (int i = 0; i < FAULTS; i++)
		memory[i * page] = 1;
	/* With no sample_type, a sample is only its header. */
	return verdict("samples", ring->data_head / sizeof(struct perf_event_header), FAULTS / 5, FAULTS);
}
