// SPDX-License-Identifier: GPL-2.0-only
/* A clock that joins a group which is counting should count too. */
#include "../repro.h"

int main(void)
{
	int leader = OPEN(-1, 1, -1, 0, SOFTWARE(PAGE_FAULTS));
	int sibling = OPEN(-1, 1, leader, 0, SOFTWARE(CPU_CLOCK));

	usleep(100000);
	return verdict("the sibling's cpu-clock", read_word(sibling, 0), 90 * MS, 10000 * MS);
}
