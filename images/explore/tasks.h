/* SPDX-License-Identifier: GPL-2.0-only */
/* Whose turn it is, and the steps that change a task or the machine. */

#define CGROUP_ROOT	"/sys/fs/cgroup/perfproof"
#define NOBODY		1000

const char *const cgroups[] = {
	CGROUP_ROOT, CGROUP_ROOT "/a", CGROUP_ROOT "/a/b", CGROUP_ROOT "/c",
};
/* The programs of the 32-bit and the 64-bit ABI. */
const char *programs[2];
bool is_starting_a_thread;

void take_steps(int from);

/* Tasks hand the turn straight to each other. It passes over the steps of those that are gone. */
void settle_turn(void)
{
	int turn;

	while ((turn = __atomic_load_n(&shared->turn, __ATOMIC_SEQ_CST)) < (int)shared->step_count) {
		int by = shared->steps[turn].by;

		if (__atomic_load_n(&shared->tasks[by].is_alive, __ATOMIC_SEQ_CST)) {
			if (by != me)
				ring_bell(&shared->tasks[by].bell);
			return;
		}
		__sync_bool_compare_and_swap(&shared->turn, turn, turn + 1);
	}
	ring_bell(&shared->bell);
}

void pass_turn(int from)
{
	__sync_bool_compare_and_swap(&shared->turn, from, from + 1);
	settle_turn();
}

void begin_step(const struct step *step)
{
	if (step->is_early)
		pass_turn(step - shared->steps);
}

void end_step(int number, long value)
{
	shared->results[number].value = value;
	mark(2 * number + 1);
	if (shared->forcing.step == number + 1)
		shared->forcing.step = 0;
	if (!shared->steps[number].is_early)
		pass_turn(number);
}

/* Within a fork, the child. A signal can reach that before it knows who it is. */
__thread int being_forked;

void on_perf_signal(int number, siginfo_t *info, void *context)
{
	int place = __atomic_fetch_add(&shared->signal_count, 1, __ATOMIC_SEQ_CST);
	int task = being_forked && gettid() != shared->tasks[me].tid ? being_forked : me;
	/* glibc has no names for what follows the address. */
	unsigned long *perf = (unsigned long *)&info->si_addr;

	/* A handler can itself make an event overflow, and would then never end. */
	if (place >= MOST_SIGNALS) {
		sigaddset(&((ucontext_t *)context)->uc_sigmask, number);
		return;
	}
	shared->signals[place] = number == SIGTRAP ?
		(struct signal){ task, number, info->si_code, perf[2], perf[1], perf[0] } :
		(struct signal){ task, number, info->si_code, info->si_fd, 0, 0 };
	mark(SIGNAL_MARK + place);
}

void on_fault(int number, siginfo_t *info __attribute__((unused)), void *context)
{
	mcontext_t *registers __attribute__((unused)) = &((ucontext_t *)context)->uc_mcontext;

	if (!is_reading_a_counter) {
		signal(number, SIG_DFL);
		return;
	}
	has_faulted = true;
#if defined(__x86_64__)
	registers->gregs[REG_RIP] += READ_SIZE;
#elif defined(__i386__)
	registers->gregs[REG_EIP] += READ_SIZE;
#elif defined(__aarch64__)
	registers->pc += READ_SIZE;
#endif
}

void block_signals(int how)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(how, &all, NULL);
}

/* For each new program. */
void set_up_program(void)
{
	struct sigaction perf = { .sa_sigaction = on_perf_signal, .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction fault = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	shared = mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, SHARED_FD, 0);
	if (shared == MAP_FAILED ||
	    mmap((void *)WATCHED, PAGE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == MAP_FAILED)
		err(2, "mmap");
	strcpy(own_path, programs[sizeof(long) / 8]);
	sigfillset(&perf.sa_mask);
	sigaction(SIGTRAP, &perf, NULL);
	sigaction(SIGIO, &perf, NULL);
	sigaction(SIGRTMIN, &perf, NULL);
	sigaction(SIGSEGV, &fault, NULL);
	sigaction(SIGILL, &fault, NULL);
	signal(SIGUSR1, on_signal);
	signal(SIGALRM, on_signal);
}

/* Only once, since it may have been written off since. */
void announce(int task, int process)
{
	if (task && shared->tasks[task].process != NONE)
		return;
	shared->tasks[task].process = process;
	__atomic_store_n(&shared->tasks[task].is_alive, true, __ATOMIC_SEQ_CST);
}

long started(int task, long outcome)
{
	if (outcome >= 0)
		return outcome;
	__atomic_store_n(&shared->tasks[task].is_alive, false, __ATOMIC_SEQ_CST);
	settle_turn();
	return outcome;
}

/* In a process, threads start one at a time, and none while it forks: the C library has locks. */
void lock_the_library(void)
{
	while (__atomic_exchange_n(&is_starting_a_thread, true, __ATOMIC_SEQ_CST))
		usleep(50);
}

/* Each process is the supervisor's child. With an amount, it shares the table of descriptors. */
STEP(fork_task)
{
	struct task *child = &shared->tasks[step->other];
	long pid;

	announce(step->other, step->other);
	begin_step(step);
	lock_the_library();
	being_forked = step->other;
	pid = OUTCOME(syscall(SYS_clone, CLONE_PARENT | (step->amount ? CLONE_FILES : 0) | SIGCHLD,
			      0, 0, 0, 0));
	is_starting_a_thread = false;
	if (!pid)
		me = step->other;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	being_forked = 0;
	if (!pid) {
		child->pid = child->tid = getpid();
		memset(rings, 0, sizeof(rings));
		take_steps(step - shared->steps + 1);
	}
	if (pid > 0)
		child->pid = child->tid = pid;
	return started(step->other, pid);
}

/* The kernel meets the bad pointer only when the child has inherited its events. */
STEP(fail_to_fork)
{
	return OUTCOME(syscall(SYS_clone, CLONE_VM | CLONE_FILES | CLONE_PIDFD | SIGCHLD, 0, 1, 0, 0));
}

void *be_a_thread(void *argument)
{
	const struct step *step = argument;

	me = step->other;
	shared->tasks[me].tid = gettid();
	ring_bell(&shared->tasks[step->by].bell);
	block_signals(SIG_UNBLOCK);
	take_steps(step - shared->steps + 1);
	return NULL;
}

/* Until it holds, by a bell that is rung when it may have come to. */
#define AWAIT(condition) do {								\
	int32_t *bell = &shared->tasks[me].bell, rung;					\
											\
	while (rung = __atomic_load_n(bell, __ATOMIC_SEQ_CST), !(condition))		\
		syscall(SYS_futex, bell, FUTEX_WAIT, rung, NULL, NULL, 0);		\
} while (0)

STEP(start_thread)
{
	static char stacks[MOST_TASKS][256 << 10] __attribute__((aligned(4096)));
	volatile int32_t *tid = &shared->tasks[step->other].tid;
	pthread_attr_t attr;
	pthread_t thread;
	int error;

	announce(step->other, shared->tasks[me].process);
	begin_step(step);
	pthread_attr_init(&attr);
	pthread_attr_setstack(&attr, stacks[step->other], sizeof(*stacks));
	/* A signal must not find it before it knows who it is. */
	block_signals(SIG_BLOCK);
	lock_the_library();
	error = pthread_create(&thread, &attr, be_a_thread, (void *)step);
	is_starting_a_thread = false;
	block_signals(SIG_UNBLOCK);
	AWAIT(error || *tid);
	return started(step->other, error ? -error : *tid);
}

/* They take no further step. */
void write_off(int process, int except)
{
	int task;

	for (task = 0; task < MOST_TASKS; task++)
		if (task != except && shared->tasks[task].process == process)
			__atomic_store_n(&shared->tasks[task].is_alive, false, __ATOMIC_SEQ_CST);
}

/* The supervisor ends this step, when its task is gone. */
void hand_over(const struct step *step)
{
	begin_step(step);
	if (!step->is_early) {
		shared->dying = step - shared->steps + 1;
		ring_bell(&shared->bell);
	}
}

/* A process ends with its first thread. */
STEP(exit_task)
{
	bool is_first = shared->tasks[me].tid == getpid();

	if (is_first)
		write_off(shared->tasks[me].process, NONE);
	shared->tasks[me].is_alive = false;
	hand_over(step);
	return syscall(is_first ? SYS_exit_group : SYS_exit, 0);
}

/* By the supervisor, so that it takes no privilege. */
STEP(kill_task)
{
	int process = shared->tasks[step->other].process;

	if (!shared->tasks[step->other].is_alive || process == shared->tasks[me].process) {
		begin_step(step);
		return NOT_TRIED;
	}
	write_off(process, NONE);
	ring_bell(&shared->bell);
	hand_over(step);
	return step->is_early ? 0 : NOT_TRIED - 1;
}

/* Another task could give this one an event that sends SIGTRAP, before it has its handlers. */
bool may_meet_an_open(int number)
{
	const struct step *step;

	for (step = shared->steps; step <= shared->steps + number; step++)
		if (step->is_early && (step == shared->steps + number || !strcmp(step->action, "open")))
			return true;
	return shared->signal_count >= MOST_SIGNALS;
}

void run_program(int bits, int step)
{
	sigset_t blocked;
	char task_text[12], step_text[12];

	sprintf(task_text, "%d", me);
	sprintf(step_text, "%d", step);
	/* Until the new program has its handlers. An exec ends all events that send SIGTRAP. */
	sigfillset(&blocked);
	if (step != NONE && !may_meet_an_open(step))
		sigdelset(&blocked, SIGTRAP);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	execl(programs[bits / 64], programs[bits / 64], "resume", task_text, step_text, NULL);
	err(2, "%s", programs[bits / 64]);
}

/* The amount is the new program's ABI. With a text, the exec changes the task's credentials. */
STEP(exec_task)
{
	write_off(shared->tasks[me].process, me);
	begin_step(step);
	if (step->text[0])
		syscall(SYS_setresgid, -1, NOBODY + 1, -1);
	run_program(step->amount, step - shared->steps);
	return 0;
}

void resume(int task, int step)
{
	me = task;
	set_up_program();
	shared->tasks[me].tid = getpid();
	block_signals(SIG_UNBLOCK);
	if (step != NONE && shared->steps[step].text[0]) {
		syscall(SYS_setresgid, -1, getgid(), getgid());
		prctl(PR_SET_DUMPABLE, 1);
	}
	if (step != NONE)
		end_step(step, getpid());
	take_steps(step + 1);
}

/* As a debugger does, on a word that nothing touches. Each is an event of the kernel's own. */
long set_watchpoint(int tid, long address, bool is_on)
{
#if defined(__x86_64__)
	return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[0]), address) ?:
	       ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[7]), 0xd0000L | is_on);
#elif defined(__aarch64__)
	uint64_t state[] = { 0, address, 0x1f4 | is_on };

	return ptrace(PTRACE_SETREGSET, tid, NT_ARM_HW_WATCH, &(struct iovec){ state, sizeof(state) });
#else
	return tid && address && is_on;
#endif
}

STEP(debug_task)
{
	int tid = shared->tasks[step->other].tid, status;
	long outcome;

	if (!shared->tasks[step->other].is_alive || ptrace(PTRACE_SEIZE, tid, 0, 0))
		return NOT_TRIED;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	if (waitpid(tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
		return NOT_TRIED;
	outcome = OUTCOME(set_watchpoint(tid, (long)WATCHED + 64, true) ?:
			  set_watchpoint(tid, (long)WATCHED + 128, step->amount));
	/* A signal that it was about to take is passed on. */
	ptrace(PTRACE_DETACH, tid, 0, status >> 16 ? 0 : WSTOPSIG(status));
	return outcome;
}

/* Of this thread alone. Its like may still watch it. With a text, it keeps CAP_PERFMON. */
STEP(drop_privilege)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	uint32_t kept = step->text[0] ? CAP_TO_MASK(CAP_PERFMON) : 0;
	struct __user_cap_data_struct sets[2] = { [CAP_TO_INDEX(CAP_PERFMON)] = { kept, kept, 0 } };

	prctl(PR_SET_KEEPCAPS, 1);
	return OUTCOME(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY)) ?:
	       OUTCOME(syscall(SYS_capset, &header, sets)) ?: prctl(PR_SET_DUMPABLE, 1);
}

STEP(move_to)
{
	unsigned long mask = 1UL << step->amount;

	return OUTCOME(syscall(SYS_sched_setaffinity, 0, sizeof(mask), &mask));
}

STEP(move_freely)
{
	return OUTCOME(syscall(SYS_sched_setaffinity, 0, sizeof(long), &(long){ -1 }));
}

STEP(rename_task)
{
	char name[32];

	sprintf(name, "scenario-%d", (int)step->amount);
	return OUTCOME(prctl(PR_SET_NAME, name));
}

STEP(unshare_names)
{
	return OUTCOME(unshare(CLONE_NEWUTS));
}

/*
 * Keeps the address, and the file's device and inode. The amount is the protection. A file is
 * mapped from its second page.
 */
STEP(map_memory)
{
	/* Apart from all others, or the kernel would merge them. */
	char *place = (char *)WATCHED + (step - shared->steps + 1) * 2 * PAGE;
	int fd = WAY("file") ? open(own_path, O_RDONLY) : -1;
	int flags = (step->text[0] ? MAP_PRIVATE : MAP_SHARED) | (fd < 0 ? MAP_ANONYMOUS : 0);
	struct stat file = { 0 };

	place = mmap(place, PAGE, WAY("protected") ? PROT_NONE : step->amount,
		     flags | (WAY("locked") ? MAP_LOCKED : 0), fd, fd < 0 ? 0 : PAGE);
	fstat(fd, &file);
	close(fd);
	keep(result, (uint64_t[]){ (uintptr_t)place, file.st_dev, file.st_ino }, 24);
	if (place == MAP_FAILED)
		return -ENOMEM;
	return WAY("protected") ? OUTCOME(mprotect(place, PAGE, step->amount)) : 0;
}

/* It is the inode's number. */
void keep_cgroups_id(struct result *result, int fd, const char *path)
{
	struct stat folder;

	if (!fstatat(fd, path, &folder, AT_EMPTY_PATH))
		keep(result, &(uint64_t){ folder.st_ino }, 8);
}

STEP(enter_cgroup)
{
	long size = OUTCOME(write(PROCS_FD(step->other), "0", 1));

	keep_cgroups_id(result, CGROUP_FD(step->other), "");
	return size == -EBADF ? NOT_TRIED : size < 0 ? size : 0;
}

STEP(make_cgroup)
{
	long outcome = OUTCOME(mkdir(CGROUP_ROOT "/new", 0755));

	keep_cgroups_id(result, AT_FDCWD, CGROUP_ROOT "/new");
	return outcome;
}

STEP(remove_cgroup)
{
	return OUTCOME(rmdir(cgroups[step->other]));
}

/* The text is the file of a sysctl, or a CPU's `online`. Keeps what it holds afterwards. */
STEP(set_knob)
{
	char text[24];
	long outcome;

	sprintf(text, "%d", (int)step->amount);
	outcome = write_file(step->text, text);
	if (read_file(step->text, text, sizeof(text)) > 0)
		keep(result, &(int64_t){ atol(text) }, 8);
	return outcome;
}
