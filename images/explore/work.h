/* SPDX-License-Identifier: GPL-2.0-only */
/* Steps that only give events something to count. */

/* In hold(), register N of a sample's mask has the value HELD + N. */
#define HELD 0x700
#if defined(__x86_64__)
#define HELD_MASK	0xff003bULL
#define HOLD		"mov $0x700, %%eax; mov $0x701, %%ebx; mov $0x703, %%edx;"	\
			"mov $0x704, %%esi; mov $0x705, %%edi;"				\
			".irp n,8,9,10,11,12,13,14,15; mov $0x708+\\n, %%r\\n; .endr;"	\
			"held: sub $1, %0; jnz held; held_end:"
#define HOLD_CLOBBERS	"rax", "rbx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", \
			"r13", "r14", "r15"
#define LAPS_REGISTER	"rcx"
#elif defined(__i386__)
#define HELD_MASK	0x3bULL
#define HOLD		"mov $0x700, %%eax; mov $0x701, %%ebx; mov $0x703, %%edx;"	\
			"mov $0x704, %%esi; mov $0x705, %%edi; held: sub $1, %0; jnz held; held_end:"
#define HOLD_CLOBBERS	"eax", "ebx", "edx", "esi", "edi"
#define LAPS_REGISTER	"ecx"
#elif defined(__aarch64__)
#define HELD_MASK	0xfffffffULL
#define HOLD		".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23," \
			"24,25,26,27; mov x\\n, #0x700+\\n; .endr;"			\
			"held: subs %0, %0, #1; bne held; held_end:"
#define HOLD_CLOBBERS	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10",	\
			"x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20",	\
			"x21", "x22", "x23", "x24", "x25", "x26", "x27"
#define LAPS_REGISTER	"x28"
#else
#define HELD_MASK	0x77fULL
#define HOLD		".irp n,0,1,2,3,4,5,6,8,9,10; movw r\\n, #0x700+\\n; .endr;"	\
			"held: subs %0, %0, #1; bne held; held_end:"
#define HOLD_CLOBBERS	"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r8", "r9", "r10"
#define LAPS_REGISTER	"r12"
#endif

/* Hidden, or arm64's linker would look for a local label in the GOT. */
#define LABEL	extern __attribute__((visibility("hidden"))) const char

LABEL held[], held_end[];

/* A lap is two instructions. */
OUT_OF_LINE void hold(long count)
{
	register long laps asm(LAPS_REGISTER) = count;

	asm volatile(HOLD : "+r"(laps) :: HOLD_CLOBBERS, "cc");
}

OUT_OF_LINE uint32_t descend(int depth, uint32_t state);

OUT_OF_LINE uint32_t turn(int depth, uint32_t state)
{
	volatile uint32_t frame[8] = { state };

	return descend(depth - 1, frame[0]) + 1;
}

OUT_OF_LINE uint32_t descend(int depth, uint32_t state)
{
	static uint32_t (*volatile indirect)(int, uint32_t) = turn;
	int laps = 20 + state % 200;

	state = state * 1664525 + 1013904223;
	if (depth)
		return (state >> 31 ? turn(depth, state) : indirect(depth, state)) ^ depth;
	while (laps--) {
		state = state * 69069 + 1;
		if (state >> 30 == 1)
			asm volatile("nop");
	}
	return state;
}

/* Down so many random call chains. */
OUT_OF_LINE void walk(long count)
{
	uint32_t state = count;

	while (count--)
		state = descend(state >> 29, state);
}

OUT_OF_LINE void sink(long depth)
{
	if (depth) {
		sink(depth - 1);
	} else {
		hold(12000);
		usleep(100);
		hold(12000);
	}
	hold(150);
	/* Or the last call would be a jump. */
	asm volatile("");
}

/* Deeper than a CPU's record of calls, and at times than a callchain. It sleeps down there. */
OUT_OF_LINE void dive(long depth)
{
	sink(depth % 200);
}

OUT_OF_LINE void call_the_kernel(long count)
{
	static char bytes[256];

	while (count--)
		syscall(SYS_getrandom, bytes, count % sizeof(bytes), GRND_INSECURE, 0x33, 0x44, count);
}

OUT_OF_LINE void touch_new_pages(long count)
{
	volatile char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long i;

	madvise((void *)pages, count * PAGE, MADV_NOHUGEPAGE);
	for (i = 0; i < count; i++)
		pages[i * PAGE + i % PAGE] = 1;
	munmap((void *)pages, count * PAGE);
}

OUT_OF_LINE void store_to_watched(long count)
{
	while (count--)
		*WATCHED = count;
}

OUT_OF_LINE void load_from_watched(long count)
{
	while (count--)
		*WATCHED;
}

OUT_OF_LINE void let_the_kernel_store(long count)
{
	while (count--)
		prctl(PR_GET_PDEATHSIG, WATCHED);
}

/* A uprobe is emulated or stepped, by the instruction under it. Some kernels make a nop a call. */
#ifdef __x86_64__
/* For that, Linux 6.18 wants five bytes, and 7.3 these ten. */
#define PROBED_NOP	".byte 0x0f, 0x1f, 0x44, 0, 0; .byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0"
#elif defined(__i386__)
#define PROBED_NOP	".fill 6, 1, 0x90"
#else
#define PROBED_NOP	"nop"
#endif

/*
 * A uprobe can be at the start of each of these places, which runs once. The task dies if the
 * kernel gets one wrong. harness/explore/abi/sources.py knows their spacing and their number.
 */
#if defined(__x86_64__) || defined(__i386__)
#define AT(n)		"; .org probed_step + 24 * " #n ", 0x90; "
#ifdef __x86_64__
#define WIDE(code)	code
#define PUSH		"push %%rbx" AT(2) "pop %%rax"
#else
#define WIDE(code)	"nop"
#define PUSH		"push %%ebx" AT(2) "pop %%eax"
#endif
#define PROBED_STEP	"mov %%eax, %%eax" AT(1) PUSH "; cmp %%eax, %%ebx; jne 9f"			\
			AT(3) "jmp 1f; ud2; 1:" AT(4) "je 1f; ud2; 1:" AT(5) "jne 9f" AT(6) "call 8f"	\
			AT(7) WIDE("lea 7f(%%rip), %%rax") AT(8) WIDE("call *%%rax")			\
			AT(9) WIDE("push %%r12; pop %%rax; cmp %%rax, %%r12; jne 9f")			\
			AT(10) "jmp 6f" AT(11) "8: ret; 7: ret; 9: ud2; 6:"
#define PROBED_CLOBBERS	"ax"
#elif defined(__aarch64__)
#define AT(n)		"; .org probed_step + 8 * " #n "; 1: "
#define PROBED_STEP	"mov x9, x9; nop" AT(1) "adr x9, probed_step; nop"				\
			AT(2) "adrp x10, probed_step; add x10, x10, :lo12:probed_step"			\
			AT(3) "subs x10, x10, x9; b.ne 9f" AT(4) "b.eq 1f; udf 0" AT(5) "b.ne 9f; nop"	\
			AT(6) "cbz x10, 1f; udf 0" AT(7) "cbnz w10, 9f; mov x10, 4"			\
			AT(8) "tbnz x10, 2, 1f; udf 0" AT(9) "tbz x10, 2, 9f; nop"			\
			AT(10) "b 1f; udf 0" AT(11) "bl 8f; adr x30, 7f" AT(12) "blr x30; adr x9, 5f"	\
			AT(13) "br x9; 5: hint 36" AT(14) "b 4f; udf 0" AT(15) "8: ret; 9: udf 0"	\
			AT(16) "4: ldr w9, 9b; cbnz w9, 9b; b 6f; 7: hint 34; ret; 6:"
#define PROBED_CLOBBERS	"x9", "x10", "x30"
#else
#define PROBED_STEP	"mov r3, r3"
#define PROBED_CLOBBERS	"r3"
#endif

LABEL probed_nop[], probed_step[];
/* The kernel raises it while a probe that names it is there. */
unsigned short semaphore = 0x100;

OUT_OF_LINE void probed(void (*within)(long), long argument)
{
	within(argument);
	asm volatile(".balign 16; probed_nop: " PROBED_NOP "; probed_step: " PROBED_STEP
		     ::: PROBED_CLOBBERS, "cc", "memory");
}

/* Nothing runs it. No uprobe can be put on it. */
#if defined(__x86_64__) || defined(__i386__)
asm(".text; unprobeable: hlt");
#elif defined(__aarch64__)
asm(".text; .balign 4; unprobeable: eret");
#else
asm(".text; .balign 4; unprobeable: nop");
#endif
LABEL unprobeable[];

/* Some of the calls are within another. */
OUT_OF_LINE void call_probed(long count)
{
	while (count--) {
		bool has_two_within = count % 3 == 2;

		probed(has_two_within ? call_probed : walk, has_two_within ? 2 : count % 2);
		count -= 2 * has_two_within;
	}
}

/* Each is one call of si_meminfo(). */
OUT_OF_LINE void call_probed_kernel(long count)
{
	struct sysinfo answer;

	while (count--)
		sysinfo(&answer);
}

OUT_OF_LINE void on_signal(int number)
{
	walk(number / 4);
}

OUT_OF_LINE void raise_signals(long count)
{
	while (count--)
		syscall(SYS_tkill, shared->tasks[me].tid, SIGUSR1);
}

OUT_OF_LINE void take_turns(long count)
{
	while (count--) {
		walk(3);
		sched_yield();
	}
}

OUT_OF_LINE void nap(long count)
{
	while (count--) {
		walk(3);
		usleep(100);
	}
}

OUT_OF_LINE void sleep_for(long microseconds)
{
	usleep(microseconds);
}

#if defined(__x86_64__) || defined(__i386__)
#define RELAX	"pause"
#else
#define RELAX	"yield"
#endif

long long microseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* It keeps its CPU over many ticks. The emulator's clock runs fast in such a loop. */
OUT_OF_LINE void linger(long microseconds)
{
	long long end = microseconds_now() + microseconds;
	int laps;

	while (microseconds_now() < end)
		for (laps = 0; laps < 128; laps++)
			asm volatile(RELAX);
}

/* So that the next steps meet a tick, which a whole scenario is often too short for. */
void await_tick(long microseconds_before)
{
	struct timespec tick, now;

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	clock_gettime(CLOCK_MONOTONIC, &now);
	usleep((tick.tv_nsec - (now.tv_nsec + microseconds_before * 1000LL) % tick.tv_nsec) / 1000);
}

void signal_after(long microseconds)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = microseconds }, NULL);
}

/* Its task's next step comes when its last has ended, so that is all that it takes. */
void join(long unused __attribute__((unused)))
{
}
