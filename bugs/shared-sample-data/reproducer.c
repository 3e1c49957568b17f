// SPDX-License-Identifier: GPL-2.0-only
/* Two events sample one page fault. Each record should be a header and its own fields. */
#include "../repro.h"

int main(void)
{
	char *page = (char *)TRY(mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int bare = OPEN(0, -1, -1, 0, SOFTWARE(PAGE_FAULTS), .sample_period = 1,
			.sample_type = PERF_SAMPLE_IP, .disabled = 1);
	struct perf_event_mmap_page *ring = map_ring(bare);
	int chains = OPEN(0, -1, -1, 0, SOFTWARE(PAGE_FAULTS), .sample_period = 1,
			  .sample_type = PERF_SAMPLE_CALLCHAIN, .disabled = 1);

	map_ring(chains);
	TRY(ioctl(bare, PERF_EVENT_IOC_ENABLE, 0));
	TRY(ioctl(chains, PERF_EVENT_IOC_ENABLE, 0));
	*page = 1;
	TRY(ioctl(bare, PERF_EVENT_IOC_DISABLE, 0));
	return verdict("the size of a sample with only an IP",
		       records(ring)[0] >> 48, 16, 16);
}
