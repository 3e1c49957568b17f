// SPDX-License-Identifier: GPL-2.0-only
/* A group's read should keep what a living child has counted. */
#include "../repro.h"

int main(int argc, char **argv)
{
	int leader;
	pid_t child;

	if (argc > 1)
		return raise(SIGSTOP);
	leader = OPEN(0, -1, -1, 0, SOFTWARE(DUMMY), .inherit = 1, .remove_on_exec = 1,
		      .read_format = PERF_FORMAT_GROUP);
	OPEN(0, -1, leader, 0, SOFTWARE(TASK_CLOCK), .inherit = 1);
	/* With this, the two tasks do not swap their events. */
	OPEN(0, -1, -1, 0, SOFTWARE(DUMMY));
	if (!(child = TRY(fork()))) {
		burn(200 * MS);
		TRY(execl(argv[0], argv[0], "stop", NULL));
	}
	TRY(waitpid(child, NULL, WUNTRACED));
	uint64_t count = read_word(leader, 2);

	kill(child, SIGKILL);
	return verdict("the sibling's task-clock", count, 180 * MS, 2000 * MS);
}
