// SPDX-License-Identifier: GPL-2.0-only
/* Wrap one event's records, exactly as the kernel wrote them, as a perf.data file. */
#include <err.h>
#include <stdint.h>
#include <stdio.h>

#include "snapshot.h"

struct section {
	uint64_t offset, size;
};

void write_perf_file(const char *path, const struct perf_event_attr *attr, const void *records,
		     size_t size)
{
	struct head {
		char magic[8];
		uint64_t header_size, event_size;
		struct section events, data, unused;
		uint64_t features[4];
		struct perf_event_attr attr;
		struct section ids;
	} head = {
		.magic = { 'P', 'E', 'R', 'F', 'I', 'L', 'E', '2' },
		.header_size = offsetof(struct head, attr),
		.event_size = sizeof(*attr) + sizeof(struct section),
		.events = { offsetof(struct head, attr), sizeof(*attr) + sizeof(struct section) },
		.data = { sizeof(head), size },
		.attr = *attr,
	};
	FILE *file = fopen(path, "wb");

	if (!file || fwrite(&head, sizeof(head), 1, file) != 1 ||
	    fwrite(records, 1, size, file) != size || fclose(file))
		err(1, "%s", path);
}
