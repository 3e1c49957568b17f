// SPDX-License-Identifier: GPL-2.0-only
/* For an Intel CPU with architectural PEBS. The period is too long for any record to come. */
#include "../repro.h"

int main(void)
{
	int plain = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS));
	int precise = OPEN(0, -1, -1, 0, HARDWARE(INSTRUCTIONS), .precise_ip = 2,
			   .sample_period = 0x7fffffff);
	uint64_t offset = read_word(plain, 0), least;

	burn(MS);
	least = read_word(plain, 0) - offset;
	return verdict("the precise event's count", read_word(precise, 0), least, -1);
}
