// SPDX-License-Identifier: GPL-2.0-only
/* For x86-64, from Intel or AMD. It also makes the kernel warn in perf_prepare_header(). */
#include "../repro.h"

#include <sys/personality.h>

int main(int argc, char **argv)
{
	struct perf_event_mmap_page *ring;
	char *page;

	/* Without randomization, the stack ends where the address space does. */
	if (argc == 1) {
		TRY(personality(ADDR_NO_RANDOMIZE));
		TRY(execl("/proc/self/exe", argv[0], "again", NULL));
	}
	page = (char *)TRY(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	ring = map_ring(OPEN(0, -1, -1, 0, SOFTWARE(PAGE_FAULTS), .exclude_kernel = 1, .sample_period = 1,
			     .sample_type = PERF_SAMPLE_STACK_USER, .sample_stack_user = 0x4000));
	ring->data_tail = ring->data_head;
	asm volatile("dec %%rsp; cmpb $0, (%0); inc %%rsp" :: "r"(page) : "cc", "memory");
	return verdict("data_head modulo 8", ring->data_head % 8, 0, 0);
}
