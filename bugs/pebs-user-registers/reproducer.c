// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU with PEBS of format 3 or older, such as skylake. */
#include "../repro.h"

#define DX	(1 << 3)

int main(void)
{
	int event = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS), .precise_ip = 2, .sample_period = 100003,
			 .sample_type = PERF_SAMPLE_REGS_USER, .sample_regs_user = DX);
	struct perf_event_mmap_page *ring = map_ring(event);
	long turns = 500000;

	/* Nearly all of the event's instructions run with 42 in DX. */
	asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : "d"(42) : "cc");
	asm volatile("" :: "d"(0));
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	if (!ring->data_head)
		errx(2, "there are no samples");
	/* The header, the ABI word, and DX. */
	return verdict("DX in the first sample", records(ring)[2], 42, 42);
}
