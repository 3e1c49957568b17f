/* SPDX-License-Identifier: GPL-2.0-only */
/* The process that starts a scenario, reaps its tasks and ends it. No event is opened on it. */

#define TRACING		"/sys/kernel/tracing"
#define PATIENCE	3	/* seconds in which no step ends */

/* NONE if there is no such file. Each is read only once. */
long number_in(const char *format, const char *name)
{
	static struct {
		char path[112];
		long number;
	} seen[64], *entry;
	char path[sizeof(entry->path)], text[32];

	snprintf(path, sizeof(path), format, name);
	for (entry = seen; entry->path[0] && entry < seen + COUNT(seen) - 1; entry++)
		if (!strcmp(entry->path, path))
			return entry->number;
	strcpy(entry->path, path);
	return entry->number = read_file(path, text, sizeof(text)) > 0 ? atol(text) : NONE;
}

#define TRACEPOINT_ID(name)	number_in(TRACING "/events/%s/id", name)
#define PMU_TYPE(name)		number_in("/sys/bus/event_source/devices/%s/type", name)

void look_up(struct plan *plan)
{
	long found = 0;

	if (plan->aim == TRACEPOINT)
		plan->attr.config = found = TRACEPOINT_ID(plan->name);
	else if (plan->aim >= KPROBE && plan->aim <= BAD_UPROBE)
		plan->attr.type = found = PMU_TYPE(plan->aim == KPROBE ? "kprobe" : "uprobe");
	else if (plan->aim == PMU)
		plan->attr.type = found = PMU_TYPE(plan->name);
	else if (plan->aim == KIND_OF_CORE)
		plan->attr.config |= (uint64_t)(found = PMU_TYPE(plan->name)) << 32;
	if (found == NONE)
		plan->aim = NOT_TRIED;
}

void on_child(int number __attribute__((unused)))
{
	__atomic_add_fetch(&shared->bell, 1, __ATOMIC_SEQ_CST);
}

/* Others' probes stay. */
void define_probe(const char *file, const char *definition, const void *place)
{
	int fd = open(file, O_WRONLY | O_APPEND);

	if (place)
		dprintf(fd, "%s %s:%#llx\n", definition, own_path, (unsigned long long)file_offset(place));
	else
		dprintf(fd, "%s\n", definition);
	close(fd);
}

/* What is mounted already, or is not in this kernel, is left as it is. */
void set_up_machine(void)
{
	size_t i;

	mount("tracefs", TRACING, "tracefs", 0, NULL);
	/* In a new cgroup2, the root's children get no perf_event state until a controller is on. */
	if (access("/sys/fs/cgroup/cgroup.procs", F_OK))
		mount("cgroup", "/sys/fs/cgroup", "cgroup", 0, "perf_event");
	for (i = 0; i < COUNT(cgroups); i++) {
		mkdir(cgroups[i], 0755);
		renumber(open(cgroups[i], O_RDONLY), CGROUP_FD(i), 0);
		renumber(openat(CGROUP_FD(i), "cgroup.procs", O_WRONLY), PROCS_FD(i), 0);
	}
	if (renumber(memfd_create("scenario", 0), SHARED_FD, 0) < 0 || ftruncate(SHARED_FD, SHARED_SIZE))
		err(2, "memfd_create");
	renumber(new_map(BPF_MAP_TYPE_ARRAY, sizeof(struct notes), 1, 0), VALUES_FD, 0);
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 64 << 10, 64 << 10 });
	set_up_program();
	define_probe(TRACING "/kprobe_events", "p:perfproof/kprobe si_meminfo", NULL);
	define_probe(TRACING "/uprobe_events", "p:perfproof/uprobe", probed);
	define_probe(TRACING "/uprobe_events", "r:perfproof/uretprobe", probed);
	define_probe(TRACING "/uprobe_events", "p:perfproof/bad_uprobe", unprobeable);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = on_child }, NULL);
	me = NONE;
	move_to(&(struct step){ .amount = 0 }, NULL);
}

bool has_a_living_thread(int process)
{
	int task;

	for (task = 0; task < MOST_TASKS; task++)
		if (shared->tasks[task].process == process && shared->tasks[task].is_alive)
			return true;
	return false;
}

/* Returns false if a process has died that was not to. */
bool reap(void)
{
	int pid, status, process;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		for (process = 0; process < MOST_TASKS; process++) {
			if (shared->tasks[process].pid != pid)
				continue;
			shared->tasks[process].pid = 0;
			if (has_a_living_thread(process)) {
				shared->tasks[process].status = status | 1 << 16;
				return false;
			}
		}
	}
	return true;
}

/* A kill is carried out here. An exit of the first thread is under way already. */
void kill_the_written_off(void)
{
	uint32_t number;

	for (number = 0; number < shared->step_count && (int)number <= shared->turn; number++) {
		const struct step *step = &shared->steps[number];
		int process;

		if (step->action[0] != 'k')
			continue;
		process = shared->tasks[step->other].process;
		if (shared->tasks[process].pid && !has_a_living_thread(process))
			kill(shared->tasks[process].pid, SIGKILL);
	}
}

/* Returns true if there is a thread to look at again, whose end rings no bell. */
bool see_to_the_dying(void)
{
	const struct step *step = &shared->steps[shared->dying - 1];
	const struct task *task = &shared->tasks[step->other == NONE ? step->by : step->other];
	int pid = shared->tasks[task->process].pid;

	if (pid && !has_a_living_thread(task->process))
		return false;
	if (pid && !syscall(SYS_tgkill, pid, task->tid, 0))
		return true;
	shared->dying = 0;
	end_step(step - shared->steps, 0);
	return false;
}

void describe_tasks(void)
{
	static char text[32768];
	char path[64], state[512], place[64], *end = text, *name_end;
	int task;

	for (task = 0; task < MOST_TASKS && end < text + sizeof(text) - 2560; task++) {
		sprintf(path, "/proc/%d/stat", shared->tasks[task].tid);
		if (read_file(path, state, sizeof(state)) <= 0 || !(name_end = strrchr(state, ')')))
			continue;
		sprintf(path, "/proc/%d/wchan", shared->tasks[task].tid);
		read_file(path, place, sizeof(place));
		end += sprintf(end, "Task %d: state %c, in %s\n", task, name_end[2], place);
		sprintf(path, "/proc/%d/stack", shared->tasks[task].tid);
		read_file(path, end, 2048);
		end += strlen(end);
	}
	keep(&shared->report, text, end - text);
}

enum ending await_the_last_step(void)
{
	for (;;) {
		int rung = __atomic_load_n(&shared->bell, __ATOMIC_SEQ_CST), turn = shared->turn;
		struct timespec limit = { PATIENCE, 0 };

		if (!reap())
			return BROKEN;
		kill_the_written_off();
		if (shared->dying && see_to_the_dying())
			limit = (struct timespec){ 0, 300000 };
		if (shared->turn >= (int)shared->step_count && !shared->dying)
			return FINISHED;
		if (!syscall(SYS_futex, &shared->bell, FUTEX_WAIT, rung, &limit, NULL, 0) ||
		    errno != ETIMEDOUT || !limit.tv_sec || turn != shared->turn)
			continue;
		if (shared->dying || shared->tasks[shared->steps[turn].by].tid)
			return STUCK;
		/* Its parent was killed in the middle of the fork. */
		started(shared->steps[turn].by, -EINTR);
	}
}

/* Their events are still live. */
enum ending kill_all(void)
{
	int task, waits = 0;

	for (;;) {
		for (task = 0; task < MOST_TASKS; task++) {
			shared->tasks[task].is_alive = false;
			if (shared->tasks[task].pid)
				kill(shared->tasks[task].pid, SIGKILL);
		}
		reap();
		if (waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT))
			return FINISHED;
		if (!usleep(10000) && ++waits == 100 * PATIENCE)
			return STUCK;
	}
}

void supervise(void)
{
	enum ending ending;
	uint32_t number;
	int pid;

	shared->used = sizeof(*shared);
	for (number = 0; number < shared->event_count; number++)
		look_up(&shared->plans[number]);
	for (number = 1; number < MOST_TASKS; number++)
		shared->tasks[number].process = NONE;
	announce(0, 0);
	mark(SUPERVISOR_MARK);
	pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!pid)
		be_the_first_task();
	shared->tasks[0].pid = pid;
	settle_turn();
	ending = await_the_last_step();
	mark(SUPERVISOR_MARK + 1);
	if (ending != STUCK && kill_all() == STUCK)
		ending = STUCK;
	if (ending == STUCK)
		describe_tasks();
	shared->report.value = ending;
}
