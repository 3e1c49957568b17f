// SPDX-License-Identifier: GPL-2.0-only
/* For x86-64 without CONFIG_X86_KERNEL_IBT. The chain of a uprobe should have the function's caller. */
#include "../repro.h"

extern const char inner[], in_outer[];
void outer(void);

asm("outer: push %rbp; mov %rsp, %rbp; call inner; in_outer: pop %rbp; ret\n"
    "inner: endbr64; push %rbp; mov %rsp, %rbp; pop %rbp; ret");

int main(void)
{
	int event = OPEN(0, -1, -1, 0, UPROBE(inner), .sample_type = PERF_SAMPLE_CALLCHAIN);
	uint64_t *sample = records(map_ring(event));

	outer();
	/* The words are the header, the number of entries, the context and the frames. */
	if (sample[1] < 3 || sample[2] != PERF_CONTEXT_USER)
		errx(2, "there is no user callchain");
	return verdict("the second frame", sample[4], (uintptr_t)in_outer, (uintptr_t)in_outer);
}
