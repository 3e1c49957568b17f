// SPDX-License-Identifier: GPL-2.0-only
/* A stack dump of size 0 should have no dyn_size, and so should not move the fields behind it. */
#include "../repro.h"

static void store_without_a_stack(char *byte)
{
	unsigned long sp;

#ifdef __x86_64__
	asm volatile("mov %%rsp, %0; xor %%esp, %%esp; movb $1, (%1); mov %0, %%rsp"
		     : "=&r"(sp) : "r"(byte) : "memory", "cc");
#else
	asm volatile("mov %0, sp; mov sp, %2; strb wzr, [%1]; mov sp, %0"
		     : "=&r"(sp) : "r"(byte), "r"(0UL) : "memory");
#endif
}

int main(void)
{
	char *page = (char *)TRY(mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int event = OPEN(0, -1, -1, 0, SOFTWARE(PAGE_FAULTS), .sample_period = 1, .sample_stack_user = 64,
			 .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CODE_PAGE_SIZE);
	uint64_t *sample = records(map_ring(event));

	store_without_a_stack(page);
	/* The words are the header, the address, the dump's size and the code's page size. */
	while (sample[1] != (uintptr_t)page)
		sample += ((struct perf_event_header *)sample)->size / 8;
	return verdict("the page size of the code", sample[3], getpagesize(), 1 << 30);
}
