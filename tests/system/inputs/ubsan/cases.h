/* SPDX-License-Identifier: GPL-2.0-only */
/* Each CASE must give exactly one report. cases.c runs them. */

/* Messages print addresses, which must not depend on the runtime that is linked in. */
#define FIXED ((char *)0x30000000)

/* Hide a value from the optimizer, and keep a result from it. */
#define HIDE(type, value)	({ type volatile hidden = (value); hidden; })
#define KEEP(value)	do { __typeof__(value) volatile kept = (value); (void)kept; } while (0)

#ifdef __cplusplus
extern "C"
#endif
void add_case(void (*run)(void));

#ifdef CASES_ARE_LISTED
#define CASE(name) static void name(void)
#else
#define CASE(name)							\
	static void name(void);						\
	__attribute__((constructor)) static void add_##name##_case(void)	\
	{								\
		add_case(name);						\
	}								\
	static void name(void)
#endif
