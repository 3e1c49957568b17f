// SPDX-License-Identifier: GPL-2.0-only
/* For a CPU with Intel PT. It makes the kernel warn in pt_event_snapshot_aux(). */
#include "../repro.h"

int main(void)
{
	int trace = OPEN(0, -1, -1, 0, .exclude_kernel = 1, .disabled = 1,
			 .type = number_in("/sys/bus/event_source/devices/intel_pt/type"));
	struct perf_event_mmap_page *ring = map_ring(trace);

	if (has_warned())
		errx(2, "the kernel has warned before");
	ring->aux_offset = ring->data_offset + ring->data_size;
	ring->aux_size = 64 * getpagesize();
	TRY(mmap(NULL, ring->aux_size, PROT_READ | PROT_WRITE, MAP_SHARED, trace, ring->aux_offset));
	map_ring(OPEN(0, -1, trace, 0, SOFTWARE(PAGE_FAULTS), .exclude_kernel = 1, .sample_period = 1,
		      .sample_type = PERF_SAMPLE_AUX, .aux_sample_size = 64));
	TRY(ioctl(trace, PERF_EVENT_IOC_ENABLE, 0));
	*(volatile char *)TRY(mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
	return verdict("the kernel's taint for a warning", has_warned(), 0, 0);
}
