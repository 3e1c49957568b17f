// SPDX-License-Identifier: GPL-2.0-only
/*
 * For x86-64 with CET. A thread with a shadow stack hits a uprobe again and again, and for up to ten
 * seconds another thread forks. The process should live.
 */
#include "../repro.h"
#include <pthread.h>

extern const char long_nop[];
void *hit_the_probe(void *);

/* arch_prctl(ARCH_SHSTK_ENABLE) or exit_group(2). It cannot return on its new shadow stack. */
asm("hit_the_probe: mov $158, %eax; mov $0x5001, %edi; mov $1, %esi; syscall\n"
    "test %rax, %rax; jz long_nop; mov $231, %eax; mov $2, %edi; syscall\n"
    ".balign 16; long_nop: .byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0; jmp long_nop");

int main(void)
{
	int64_t end = now(CLOCK_MONOTONIC) + 10000 * MS;
	pthread_t thread;
	int status;

	if (TRY(fork())) {
		TRY(wait(&status));
		if (WIFEXITED(status) && WEXITSTATUS(status))
			errx(2, "there is no shadow stack or no such uprobe");
		return verdict("the signal that ended the process", WTERMSIG(status), 0, 0);
	}
	move_to(1);
	OPEN(0, -1, -1, 0, UPROBE(long_nop), .inherit = 1);
	if (pthread_create(&thread, NULL, hit_the_probe, NULL))
		return 2;
	move_to(0);
	while (now(CLOCK_MONOTONIC) < end) {
		if (!TRY(fork()))
			_exit(0);
		TRY(wait(NULL));
	}
	_exit(0);
}
