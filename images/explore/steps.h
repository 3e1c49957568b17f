/* SPDX-License-Identifier: GPL-2.0-only */
/* A task's life: its steps, each when the turn has come to it. */

#define WORK(name)		{ #name, .work = name }
#define CALLS(name)		{ #name, .call = name }
/* These say themselves when an early one has begun. */
#define OF_A_LIFE(word, name)	{ word, .call = name, .begins_itself = true }

const struct action {
	const char *name;
	void (*work)(long amount);
	long (*call)(const struct step *step, struct result *result);
	bool begins_itself;
} actions[] = {
	{ "open", .call = open_event }, { "poll", .call = poll_event },
	CALLS(read_counts), CALLS(drain), CALLS(map), CALLS(enable), CALLS(disable), CALLS(reset),
	WORK(hold), WORK(walk), WORK(call_the_kernel), WORK(touch_new_pages), WORK(store_to_watched),
	WORK(load_from_watched), WORK(let_the_kernel_store), WORK(call_probed),
	WORK(call_probed_kernel), WORK(raise_signals), WORK(take_turns), WORK(nap), WORK(sleep_for),
	WORK(await_tick), WORK(signal_after), WORK(join), WORK(dive), WORK(linger),
	OF_A_LIFE("fork", fork_task), OF_A_LIFE("thread", start_thread), OF_A_LIFE("exec", exec_task),
	OF_A_LIFE("exit", exit_task), OF_A_LIFE("kill", kill_task),
	CALLS(close_event), CALLS(refresh), CALLS(pause_output), CALLS(set_period), CALLS(set_output),
	CALLS(set_filter), CALLS(unknown_ioctl), CALLS(get_id), CALLS(modify), CALLS(enable_all),
	CALLS(disable_all), CALLS(ask_for_signals), CALLS(map_read_only), CALLS(unmap), CALLS(map_aux),
	CALLS(map_private), CALLS(split), CALLS(remap), CALLS(read_page), CALLS(read_pinned),
	CALLS(drop_privilege), CALLS(move_to), CALLS(move_freely), CALLS(rename_task),
	CALLS(unshare_names), CALLS(map_memory), CALLS(enter_cgroup), CALLS(make_cgroup),
	CALLS(remove_cgroup), CALLS(set_knob),
	CALLS(bpf_drop_half), CALLS(bpf_drop_all), CALLS(bpf_get_stack), CALLS(bpf_get_stackid),
	CALLS(bpf_read_value), CALLS(bpf_read_branches), CALLS(bpf_branch_snapshot),
	CALLS(bpf_get_cookie), CALLS(bpf_read_other), CALLS(bpf_read_others_value), CALLS(bpf_output),
	CALLS(close_link), CALLS(query_bpf), CALLS(describe_to_bpf), CALLS(read_bpf_value),
	CALLS(read_fdinfo), CALLS(debug_task), CALLS(fail_to_fork), CALLS(try_a_counter),
	CALLS(read_semaphore), CALLS(misuse), CALLS(misuse_mapped), CALLS(fill_a_group),
	CALLS(read_bpf_result), CALLS(map_trace), CALLS(unmap_trace), CALLS(drain_trace),
	CALLS(filter_trace), CALLS(load_module), CALLS(remove_module),
};

void *end_at_once(void *unused)
{
	return unused;
}

#define IS(name)	(!strcmp(step->action, name))

/* A new task that takes no step. */
void spawn_in_passing(const struct step *step)
{
	pthread_t thread;

	lock_the_library();
	block_signals(SIG_BLOCK);
	if (IS("fork") && !syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0))
		_exit(0);
	if (IS("thread") && !pthread_create(&thread, NULL, end_at_once, NULL))
		pthread_join(thread, NULL);
	block_signals(SIG_UNBLOCK);
	is_starting_a_thread = false;
}

/* One call is short, so two tasks seldom meet in theirs unless they keep making them. */
void take_and_take_back(const struct action *action, const struct step *step)
{
	struct step opposite = *step;
	struct result unused;

	if (action->begins_itself)
		return spawn_in_passing(step);
	if (IS("open"))
		return open_in_passing(step);
	if (action->call(step, &unused) < 0)
		return;
	opposite.amount = IS("move_to") || IS("pause_output") ? !step->amount : step->amount;
	opposite.other = IS("enter_cgroup") ? !step->other : NONE;
	(IS("map") ? unmap : IS("enable") ? disable : IS("disable") ? enable :
	 IS("enable_all") ? disable_all : action->call)(&opposite, &unused);
}

__thread long last_value;

void act(long number)
{
	const struct step *step = &shared->steps[number];
	const struct action *action = actions;
	int repeats = step->repeats;

	while (action->name[0] != step->action[0] || strcmp(action->name, step->action))
		if (++action == actions + COUNT(actions))
			errx(2, "there is no action '%s'", step->action);
	if (repeats && action->begins_itself)
		announce(step->other, IS("fork") ? step->other : shared->tasks[me].process);
	if (repeats || !action->begins_itself)
		begin_step(step);
	while (repeats--)
		take_and_take_back(action, step);
	if (action->work)
		action->work(step->amount);
	last_value = action->work ? 0 : action->call(step, &shared->results[number]);
}

void take_step(int number)
{
	take_position(number);
	mark(2 * number);
	if (shared->steps[number].is_probed)
		probed(act, number);
	else
		act(number);
	/* Below NOT_TRIED, the supervisor has taken the step over. */
	if (last_value >= NOT_TRIED)
		end_step(number, last_value);
}

/* It never returns: at the end, the task is killed with all that it has. */
void take_steps(int from)
{
	volatile int32_t *turn = &shared->turn, *is_alive = &shared->tasks[me].is_alive;
	int number;

	name_this_task(me + 1);
	for (number = from; number < (int)shared->step_count; number++) {
		if (shared->steps[number].by != me)
			continue;
		/* The turn passes over a task that is not yet there. */
		AWAIT(*turn >= number && *is_alive);
		if (*turn == number)
			take_step(number);
	}
	for (;;)
		pause();
}

/* The new shadow stack is empty, so the caller must never return. */
static inline __attribute__((always_inline)) void use_a_shadow_stack(void)
{
#ifdef __x86_64__
	long result;

	asm volatile("syscall" : "=a"(result) : "a"(SYS_arch_prctl), "D"(0x5001L), "S"(1L)
		     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
	asm volatile("mov x0, 75; mov x1, 1; mov x2, 0; mov x3, 0; mov x4, 0; mov x8, %0; svc 0"
		     :: "i"(SYS_prctl) : "x0", "x1", "x2", "x3", "x4", "x8", "memory");
#endif
}

OUT_OF_LINE void be_the_first_task(void)
{
	me = 0;
	signal(SIGCHLD, SIG_DFL);
	shared->tasks[0].tid = getpid();
	if (shared->bits != 8 * sizeof(long))
		run_program(shared->bits, NONE);
	if (shared->wants_shadow_stack)
		use_a_shadow_stack();
	take_steps(0);
}
