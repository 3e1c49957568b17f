// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU with adaptive PEBS, such as sapphire-rapids. */
#include "../repro.h"

static uint64_t bytes_sampled_on_cpu_1(void)
{
	int event = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS), .precise_ip = 2, .sample_period = 1000003,
			 .sample_type = PERF_SAMPLE_REGS_INTR, .sample_regs_intr = 1);
	struct perf_event_mmap_page *ring = map_ring(event);
	uint64_t bytes;

	move_to(1);
	burn(50 * MS);
	move_to(0);
	bytes = ring->data_head;
	munmap(ring, 9 * getpagesize());
	close(event);
	return bytes;
}

int main(void)
{
	move_to(0);
	if (!bytes_sampled_on_cpu_1())
		errx(2, "there are no samples even before the hotplug");
	put("/sys/devices/system/cpu/cpu1/online", "0");
	put("/sys/devices/system/cpu/cpu1/online", "1");
	return verdict("the bytes of samples after the hotplug", bytes_sampled_on_cpu_1(), 1, 1 << 20);
}
