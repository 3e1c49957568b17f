// SPDX-License-Identifier: GPL-2.0-only
/* For a PMU that interrupts with NMIs, as Intel's does. A sample's size should fit its group. */
#include "../repro.h"

#define KERNEL_TOO .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS

int main(void)
{
	int leader = OPEN(0, -1, -1, 0, KERNEL_TOO, .disabled = 1), sampler, wrong = 0;
	struct perf_event_mmap_page *ring;

	/* Each member's size is brought up to date in turn, and the sampler's comes last. */
	for (int member = 0; member < 28; member++)
		OPEN(0, -1, leader, 0, SOFTWARE(DUMMY));
	sampler = OPEN(0, -1, leader, 0, KERNEL_TOO, .sample_period = 3001,
		       .sample_type = PERF_SAMPLE_READ, .read_format = PERF_FORMAT_GROUP);
	ring = map_ring(sampler);
	for (int turn = 0; turn < 100; turn++) {
		int newcomer;

		TRY(ioctl(leader, PERF_EVENT_IOC_ENABLE, 0));
		newcomer = OPEN(0, -1, leader, 0, SOFTWARE(DUMMY));
		TRY(ioctl(leader, PERF_EVENT_IOC_DISABLE, 0));
		close(newcomer);
		while (ring->data_tail < ring->data_head) {
			uint64_t *words = records(ring), at = ring->data_tail / 8, all = ring->data_size / 8;
			struct perf_event_header *header = (void *)&words[at % all];

			wrong += header->type == PERF_RECORD_SAMPLE &&
				 header->size != 16 + 8 * words[(at + 1) % all];
			ring->data_tail += header->size;
		}
	}
	return verdict("the samples of a wrong size", wrong, 0, 0);
}
