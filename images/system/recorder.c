// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run `perf record`, and send the host what it made, which saves a second SSH command.
 *
 *   recorder FILE COMMAND...
 *
 * Standard output gets the length of the command's output in 8 bytes, that output,
 * and then FILE if the command succeeded. The status is the command's.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

/* Reading it takes most of a short recording, and the host has vmlinux. */
static void hide_kallsyms_if_allowed(void)
{
	if (!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		mount("/dev/null", "/proc/kallsyms", NULL, MS_BIND, NULL);
}

static int run(char **command, int output)
{
	posix_spawn_file_actions_t actions;
	int status;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	errno = posix_spawnp(&child, *command, &actions, NULL, command, environ);
	if (errno)
		err(127, "%s", *command);
	if (waitpid(child, &status, 0) < 0)
		err(1, "wait");
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void send_bytes(const void *bytes, size_t size)
{
	if (fwrite(bytes, 1, size, stdout) != size)
		err(1, "write");
}

static void send_file(int file, uint64_t size)
{
	static char block[1 << 16];
	uint64_t sent;
	ssize_t got;

	for (sent = 0; sent < size; sent += got) {
		size_t wanted = size - sent < sizeof(block) ? size - sent : sizeof(block);

		got = pread(file, block, wanted, sent);
		if (got <= 0)
			err(1, "read");
		send_bytes(block, got);
	}
}

int main(int argc, char **argv)
{
	int output, data, status;
	FILE *temporary;
	uint64_t size;

	if (argc < 3)
		errx(2, "usage: recorder FILE COMMAND...");
	temporary = tmpfile();
	if (!temporary)
		err(1, "a temporary file");
	output = fileno(temporary);
	fcntl(output, F_SETFD, FD_CLOEXEC);
	hide_kallsyms_if_allowed();
	status = run(argv + 2, output);

	setvbuf(stdout, NULL, _IONBF, 0);
	size = lseek(output, 0, SEEK_END);
	send_bytes(&size, sizeof(size));
	send_file(output, size);
	if (status)
		return status;
	data = open(argv[1], O_RDONLY);
	if (data < 0)
		err(1, "%s", argv[1]);
	send_file(data, lseek(data, 0, SEEK_END));
	return 0;
}
