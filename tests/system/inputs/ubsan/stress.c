// SPDX-License-Identifier: GPL-2.0-only
/* stress SCENARIO: ways to lose a report, or to send too many. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "by-hand.h"

#define SITES	2000
#define THREADS	4

/* Under other names, so that the compiler does not hold them against its own declarations. */
void negate(void *data, uintptr_t value) asm("__ubsan_handle_negate_overflow");
void negate_abort(void *data, uintptr_t value) asm("__ubsan_handle_negate_overflow_abort");
void out_of_bounds(void) asm("__ubsan_handle_local_out_of_bounds");
void pointer_overflow_abort(void *, long, long) asm("__ubsan_handle_pointer_overflow_abort");

static const struct type int_type = { 0, 11, "'int'" };
static struct typed sites[SITES] = { [0 ... SITES - 1] = { HERE, &int_type } };
static pthread_barrier_t start;
static volatile int largest = INT_MAX, result, alarms;

/* A report's value says which site it came from. All share one return address. */
__attribute__((noinline)) static void hit(int site)
{
	negate(&sites[site], site);
	result = 0;
}

static void *hit_every_site(void *first)
{
	pthread_barrier_wait(&start);
	for (int i = 0; i < SITES; i++)
		hit(((uintptr_t)first * 7 + i) % SITES);
	return NULL;
}

static void *abort_at_own_site(void *thread)
{
	pthread_barrier_wait(&start);
	negate_abort(&sites[(uintptr_t)thread], (uintptr_t)thread);
	return NULL;
}

static void *abort_at_first_site(void *thread)
{
	(void)thread;
	return abort_at_own_site(0);
}

static void *hit_first_site(void *thread)
{
	pthread_barrier_wait(&start);
	hit(0);
	return thread;
}

static void in_threads(int count, void *(*function)(void *))
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&start, NULL, count);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, function, (void *)(uintptr_t)i);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void on_alarm(int number)
{
	(void)number;
	if (alarms < SITES / 2)
		hit(SITES / 2 + alarms++);
}

/* Prints how many sites the handler hit. */
static void hit_between_signals(void)
{
	struct itimerval often = { { 0, 2000 }, { 0, 2000 } };

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &often, NULL);
	for (int i = 0; i < SITES / 2 || alarms < 20; i++)
		hit(i % (SITES / 2));
	signal(SIGALRM, SIG_IGN);
	printf("%d\n", alarms);
}

/* Enters the handler with a return address of 0, where it then crashes. */
static void report_from_address_zero(void)
{
#if defined(__x86_64__)
	asm volatile("and $-16, %%rsp; push $0; jmp *%0" : : "r"(out_of_bounds));
#elif defined(__i386__)
	asm volatile("and $-16, %%esp; push $0; jmp *%0" : : "r"(out_of_bounds));
#elif defined(__aarch64__)
	asm volatile("mov x30, #0; br %0" : : "r"(out_of_bounds) : "x30");
#else
	asm volatile("mov lr, #0; bx %0" : : "r"(out_of_bounds) : "lr");
#endif
}

int main(int argc, char **argv)
{
	const char *scenario = argc > 1 ? argv[1] : "";

	if (!strcmp(scenario, "million")) {
		for (int i = 0; i < 1000000; i++)
			result = largest + 1;
	} else if (!strcmp(scenario, "threads")) {
		in_threads(THREADS, hit_every_site);
		/* Threads that keep in step repeat nothing. The filter cannot hold all of these. */
		for (int i = 0; i < SITES; i++)
			hit(i);
	} else if (!strcmp(scenario, "queue-at-one-site")) {
		for (int i = 1; i <= 27; i++)
			hit(i);
		in_threads(THREADS, hit_first_site);
	} else if (!strcmp(scenario, "signals")) {
		hit_between_signals();
	} else if (!strcmp(scenario, "one-fatal-site")) {
		in_threads(2, abort_at_first_site);
	} else if (!strcmp(scenario, "two-fatal-sites")) {
		in_threads(2, abort_at_own_site);
	} else if (!strcmp(scenario, "fatal-repeat")) {
		hit(0);
		negate_abort(&sites[0], 0);
	} else if (!strcmp(scenario, "hundred-then-fatal")) {
		for (int i = 0; i < 100; i++)
			hit(i);
		negate_abort(&sites[100], 100);
	} else if (!strcmp(scenario, "shared-return")) {
		hit(0);
		hit(1);
	} else if (!strcmp(scenario, "address-zero")) {
		report_from_address_zero();
	} else if (!strcmp(scenario, "fatal-garbage")) {
		pointer_overflow_abort(malloc(64), 1, 2);
	} else if (!strcmp(scenario, "no-descriptors")) {
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
		hit(0);
	} else if (!strcmp(scenario, "wait-for-host")) {
		hit(0);
		while (access("/tmp/host-has-it", F_OK))
			usleep(10000);
	} else {
		return 2;
	}
	return 0;
}
