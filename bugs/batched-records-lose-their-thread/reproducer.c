// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU with PEBS. Each sample of a thread's loop should have the thread's ID. */
#include "../repro.h"
#include <pthread.h>

static void *work(void *unused)
{
	move_to(1);
	for (volatile int i = 0; i < 50000; i++)
		;
	return unused;
}

int main(void)
{
	int event = OPEN(-1, 1, -1, 0, HARDWARE(INSTRUCTIONS), .sample_period = 20011,
			 .sample_type = PERF_SAMPLE_TID, .precise_ip = 2);
	struct perf_event_mmap_page *ring = map_ring(event);
	pthread_t thread;
	int nameless = 0;

	move_to(0);
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	usleep(100000);
	TRY(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	for (uint64_t *at = records(ring); at < records(ring) + ring->data_head / 8; at += *at >> 51)
		nameless += (int)(at[1] >> 32) == -1;
	return verdict("the user-mode samples whose TID is -1", nameless, 0, 0);
}
