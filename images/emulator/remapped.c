// SPDX-License-Identifier: GPL-2.0-only
/* Maps other code where a function was, which is kept. Prints how often a call still ran that. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE	4096
/* A jump to the next page is chained only if that is next in RAM too, as it is for some. */
#define PAIRS	256
#define CALLS	4

/* jmp to the next page */
static const unsigned char jump[] = { 0xe9, 0xfb, 0x0f, 0, 0 };

static unsigned char *new_pages(int count)
{
	void *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	return pages;
}

/* mov $number, %eax; ret */
static unsigned char *returning(unsigned char *page, unsigned char number)
{
	return memcpy(page, (unsigned char[]){ 0xb8, number, 0, 0, 0, 0xc3 }, 6);
}

static void move(void *from, void *to)
{
	if (mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED)
		err(1, "mremap");
}

static int wrong_calls(unsigned char *code, int wanted)
{
	int i, wrong = 0;

	for (i = 0; i < CALLS; i++)
		wrong += ((int (*)(void))code)() != wanted;
	return wrong;
}

int main(void)
{
	unsigned char *pairs = new_pages(2 * PAIRS), *pair;
	int direct = 0, indirect = 0;

	for (pair = pairs; pair < pairs + 2 * PAIRS * PAGE; pair += 2 * PAGE) {
		unsigned char *other = returning(new_pages(1), 2);

		memcpy(pair, jump, sizeof(jump));
		returning(pair + PAGE, 1);
		direct += wrong_calls(pair, 1);
		move(pair + PAGE, new_pages(1));
		move(other, pair + PAGE);
		indirect += wrong_calls(pair + PAGE, 2);
		direct += wrong_calls(pair, 2);
	}
	printf("{\"direct\": %d, \"indirect\": %d}\n", direct, indirect);
	return 0;
}
