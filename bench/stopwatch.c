// SPDX-License-Identifier: GPL-2.0-only
/* Stand in for the program TOOL, and append the CPU seconds that it takes to the file LOG. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	int status;
	pid_t child;

	(void)argc;
	argv[0] = TOOL;
	/* A linker that the compiler runs is already in the compiler's time. */
	if (getenv("STOPWATCH_RUNNING") || !(child = fork())) {
		setenv("STOPWATCH_RUNNING", "1", 1);
		execv(TOOL, argv);
		err(127, TOOL);
	}
	if (wait4(child, &status, 0, &usage) < 0)
		err(1, "wait");
	dprintf(open(LOG, O_WRONLY | O_APPEND | O_CREAT, 0644), "%f\n",
		seconds(usage.ru_utime) + seconds(usage.ru_stime));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
