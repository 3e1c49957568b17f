// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run the guest's shell inside the user's own root.
 *
 *   enter-root          makes the mounts, once
 *   enter-root -c LINE  runs the line there, with only the guest's own programs in PATH
 *
 * harness/user/root.py is the other half.
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOT		"/rootfs"
#define OUR_PROGRAMS	"/perfproof"

/* An exported container may lack any of these folders. */
static void make_folder(const char *path, mode_t mode)
{
	if (mkdir(path, mode) && errno != EEXIST)
		err(1, "%s", path);
}

static void bind_at(const char *source, const char *path)
{
	make_folder(path, 0755);
	if (mount(source, path, NULL, MS_BIND | MS_REC, NULL))
		err(1, "mount %s", path);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		umask(0);
		/* A program that makes a mount namespace needs its root to be a mount. */
		bind_at(ROOT, ROOT);
		bind_at("/bin", ROOT OUR_PROGRAMS);
		bind_at("/dev", ROOT "/dev");
		bind_at("/proc", ROOT "/proc");
		bind_at("/sys", ROOT "/sys");
		make_folder(ROOT "/root", 0700);
		make_folder(ROOT "/tmp", 01777);
		return 0;
	}
	if (chroot(ROOT) || chdir("/root") || setenv("PATH", OUR_PROGRAMS, 1))
		err(1, "cannot enter " ROOT);
	argv[0] = "sh";
	execv(OUR_PROGRAMS "/sh", argv);
	err(1, "sh");
}
