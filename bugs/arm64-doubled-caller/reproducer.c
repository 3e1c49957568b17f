// SPDX-License-Identifier: GPL-2.0-only
/* For arm64. A tracepoint's kernel callchain should not start with the same address twice. */
#include "../repro.h"

#include <sys/prctl.h>

int main(void)
{
	int event = OPEN(0, -1, -1, 0, TRACEPOINT("task/task_rename"),
			 .sample_type = PERF_SAMPLE_CALLCHAIN);
	uint64_t *sample = records(map_ring(event));

	TRY(prctl(PR_SET_NAME, "renamed"));
	/* The words are the header, the number of entries, the context and the frames. */
	if (sample[1] < 3 || sample[2] != PERF_CONTEXT_KERNEL)
		errx(2, "there is no kernel callchain");
	return verdict("the copies of the first frame", 1 + (sample[3] == sample[4]), 1, 1);
}
