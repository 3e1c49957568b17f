// SPDX-License-Identifier: GPL-2.0-only
/* A task takes page faults on CPU 0, while its children exit on CPU 1. It was seen on an Intel CPU. */
#include "../repro.h"

int main(void)
{
	volatile int *stop = (int *)TRY(mmap(NULL, 4096, PROT_READ | PROT_WRITE,
					     MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	volatile char *page = (char *)TRY(mmap(NULL, 4096, PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int event, stuck = 0;
	struct perf_event_mmap_page *ring;

	move_to(0);
	event = OPEN(0, 0, -1, 0, SOFTWARE(PAGE_FAULTS), .sample_period = 1, .inherit = 1,
		     .inherit_stat = 1);
	ring = map_ring(event);
	if (!TRY(fork())) {
		move_to(1);
		while (!*stop) {
			if (!TRY(vfork()))
				_exit(0);
			TRY(wait(NULL));
		}
		_exit(0);
	}
	for (int64_t end = now(CLOCK_MONOTONIC) + 30000 * MS; stuck < 1000 && now(CLOCK_MONOTONIC) < end;) {
		uint64_t head = *(volatile __u64 *)&ring->data_head;

		ring->data_tail = head;
		TRY(madvise((void *)page, 4096, MADV_DONTNEED));
		(void)*page;
		/* The other CPU may be just writing, and will then publish both records. */
		stuck = head == *(volatile __u64 *)&ring->data_head ? stuck + 1 : 0;
		if (stuck)
			usleep(2000);
	}
	*stop = 1;
	TRY(wait(NULL));
	return verdict("the faults in a row that did not move data_head", stuck, 0, 999);
}
