// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the guest image on a machine that is already up, from the folder that this program is in.
 *
 *   visit enter CMD...  runs CMD with the folder as its root. The mounts that this takes are in
 *                       a namespace of its own, so they end with it.
 *   visit keep          prints the kernel's new messages, and echoes standard input after them.
 *                       When that input ends, as it does if the connection is lost, it ends
 *                       what still runs in the folder and removes it.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_PREFIX	"perfproof."
#define TRACEFS		"/sys/kernel/tracing"
#define UPROBES		TRACEFS "/uprobe_events"
#define UPROBES_SIZE	(1 << 20)
#define KILL_ROUNDS	100
#define FAILED		125

static char root[PATH_MAX];

static void find_root(void)
{
	if (!realpath("/proc/self/exe", root))
		err(FAILED, "/proc/self/exe");
	dirname(root);
	if (strncmp(strrchr(root, '/') + 1, FOLDER_PREFIX, strlen(FOLDER_PREFIX)))
		errx(FAILED, "%s is not a folder of perfproof's", root);
}

static void use_private_mounts(void)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		err(FAILED, "cannot make a mount namespace");
	/* This fails if it is there already, or if the kernel has no tracing. */
	mount("tracefs", TRACEFS, "tracefs", 0, NULL);
}

static void enter(char **command)
{
	static const char * const shared[] = { "/dev", "/proc", "/sys", NULL };

	use_private_mounts();
	if (chdir(root))
		err(FAILED, "%s", root);
	for (const char * const *path = shared; *path; path++) {
		if (mount(*path, *path + 1, NULL, MS_BIND | MS_REC, NULL))
			err(FAILED, "cannot bind %s", *path);
	}
	if (chroot(".") || clearenv() || setenv("PATH", "/bin", 1) || setenv("HOME", "/root", 1))
		err(FAILED, "cannot enter %s", root);
	execvp(command[0], command);
	err(FAILED, "%s", command[0]);
}

/* As with console_msg_format=syslog. A lost record could have been a fault, so it is an error. */
static bool print_new_messages(int kmsg)
{
	char record[8192];
	ssize_t size;

	while ((size = read(kmsg, record, sizeof(record) - 1)) > 0) {
		char *text;

		record[size] = '\0';
		text = strchr(record, ';');
		if (text)
			dprintf(STDOUT_FILENO, "<%d>%.*s\n", atoi(record),
				(int)strcspn(text + 1, "\n"), text + 1);
	}
	return size < 0 && errno == EAGAIN;
}

static void follow_kernel_log(void)
{
	int kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	struct pollfd inputs[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = kmsg, .events = POLLIN },
	};
	bool readable = kmsg >= 0 && lseek(kmsg, 0, SEEK_END) >= 0;

	while (readable && poll(inputs, 2, -1) > 0) {
		char mark[256];
		ssize_t size;

		readable = print_new_messages(kmsg);
		if (!readable || !inputs[0].revents)
			continue;
		size = read(STDIN_FILENO, mark, sizeof(mark));
		if (size <= 0 || write(STDOUT_FILENO, mark, size) < 0)
			return;
	}
	warn("cannot read the kernel log from /dev/kmsg");
}

/* Returns how many processes had the folder as their root. */
static int kill_visitors(void)
{
	DIR *processes = opendir("/proc");
	struct stat ours, theirs;
	struct dirent *entry;
	int count = 0;

	if (!processes || stat(root, &ours))
		err(FAILED, "cannot look for processes in %s", root);
	while ((entry = readdir(processes))) {
		int pid = atoi(entry->d_name);
		char link[32];

		snprintf(link, sizeof(link), "/proc/%d/root", pid);
		if (pid > 0 && !stat(link, &theirs) && theirs.st_dev == ours.st_dev &&
		    theirs.st_ino == ours.st_ino && !kill(pid, SIGKILL))
			count++;
	}
	closedir(processes);
	return count;
}

static void read_uprobes(char *text)
{
	FILE *file = fopen(UPROBES, "r");

	if (file) {
		text[fread(text, 1, UPROBES_SIZE - 1, file)] = '\0';
		fclose(file);
	}
}

/* Probe definitions belong to the whole machine, and checks replace them. */
static void restore_uprobes(const char *before)
{
	static char now[UPROBES_SIZE];
	int fd;

	read_uprobes(now);
	if (!strcmp(before, now))
		return;
	fd = open(UPROBES, O_WRONLY | O_TRUNC);
	if (fd < 0 || write(fd, before, strlen(before)) < 0)
		warn("cannot restore %s", UPROBES);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static void keep(void)
{
	static char uprobes[UPROBES_SIZE];

	signal(SIGPIPE, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	use_private_mounts();
	read_uprobes(uprobes);
	follow_kernel_log();
	for (int round = 0; round < KILL_ROUNDS && kill_visitors(); round++)
		usleep(20000);
	restore_uprobes(uprobes);
	if (nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT))
		err(FAILED, "cannot remove %s", root);
}

int main(int argc, char **argv)
{
	find_root();
	if (argc > 2 && !strcmp(argv[1], "enter"))
		enter(argv + 2);
	else if (argc == 2 && !strcmp(argv[1], "keep"))
		keep();
	else
		errx(FAILED, "usage: visit enter CMD... | visit keep");
	return 0;
}
