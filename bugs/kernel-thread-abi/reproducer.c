// SPDX-License-Identifier: GPL-2.0-only
/* For x86-64. The idle task's interrupt registers should be marked 64-bit. */
#include "../repro.h"

int main(void)
{
	struct perf_event_mmap_page *ring;
	int event;

	move_to(0);
	event = OPEN(-1, 1, -1, 0, SOFTWARE(CPU_CLOCK), .sample_period = MS, .sample_regs_intr = 1,
		     .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_INTR);
	ring = map_ring(event);
	usleep(100000);
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	/* The words are the header, the task's IDs and the ABI word. */
	for (uint64_t *at = records(ring); at < records(ring) + ring->data_head / 8; at += *at >> 51)
		if ((uint32_t)*at == PERF_RECORD_SAMPLE && !at[1])
			return verdict("the idle task's ABI word", at[2], PERF_SAMPLE_REGS_ABI_64,
				       PERF_SAMPLE_REGS_ABI_64);
	errx(2, "the idle task was not sampled");
}
