// SPDX-License-Identifier: GPL-2.0-only
/* Every kind that gcc emits from C, in each of its wordings and operand widths. */
#include <float.h>
#include <limits.h>
#include <stdbool.h>

#include "cases.h"

struct pair {
	int first, second;
};

CASE(load_of_null) { KEEP(*HIDE(int *, 0)); }
CASE(store_to_null) { *HIDE(long long *, 0) = 1; }
CASE(member_of_null) { KEEP(HIDE(struct pair *, 0)->second); }
CASE(misaligned_load) { KEEP(*HIDE(int *, (int *)(FIXED + 1))); }
CASE(misaligned_store) { *HIDE(short *, (short *)(FIXED + 3)) = 1; }

__attribute__((alloc_size(1), noinline)) static void *allocate(int bytes)
{
	return HIDE(char *, FIXED + 16 * bytes);
}

CASE(too_small) { KEEP(*(int *)allocate(2)); }

CASE(add) { KEEP(HIDE(int, INT_MAX) + HIDE(int, 1)); }
CASE(add_negative) { KEEP(HIDE(int, INT_MIN) + HIDE(int, -7)); }
CASE(add_long) { KEEP(HIDE(long, LONG_MAX) + HIDE(long, 2)); }
CASE(add_64) { KEEP(HIDE(long long, LLONG_MAX - 5) + HIDE(long long, 0x123456789)); }
CASE(subtract) { KEEP(HIDE(int, INT_MIN) - HIDE(int, 1)); }
CASE(subtract_64) { KEEP(HIDE(long long, LLONG_MIN + 9) - HIDE(long long, 0x987654321)); }
CASE(multiply) { KEEP(HIDE(int, 65536) * HIDE(int, -65536)); }
CASE(multiply_64) { KEEP(HIDE(long long, -0x100000001) * HIDE(long long, 0x200000003)); }
CASE(negate) { KEEP(-HIDE(int, INT_MIN)); }
CASE(negate_64) { KEEP(-HIDE(long long, LLONG_MIN)); }
CASE(divide_by_zero) { KEEP(HIDE(int, 7) / HIDE(int, 0)); }
CASE(unsigned_remainder) { KEEP(HIDE(unsigned long long, ~0ULL) % HIDE(unsigned long long, 0)); }
CASE(divide_by_minus_one) { KEEP(HIDE(int, INT_MIN) / HIDE(int, -1)); }
CASE(divide_64) { KEEP(HIDE(long long, LLONG_MIN) / HIDE(long long, -1)); }
CASE(divide_float) { KEEP(HIDE(double, 1.5) / HIDE(double, 0)); }

CASE(shift_too_far) { KEEP(HIDE(int, 1) << HIDE(int, 32)); }
CASE(shift_backwards) { KEEP(HIDE(unsigned int, 1) >> HIDE(signed char, -3)); }
CASE(shift_negative) { KEEP(HIDE(int, -5) << HIDE(int, 1)); }
CASE(shift_into_sign) { KEEP(HIDE(int, 3) << HIDE(int, 30)); }
CASE(shift_64) { KEEP(HIDE(long long, 0x500000007) << HIDE(int, 33)); }
CASE(shift_by_64) { KEEP(HIDE(int, 1) << HIDE(unsigned long long, 0xf00000000000000f)); }

static struct {
	int before[4], array[4], after[4];
} padded;

CASE(index_too_large) { KEEP(padded.array[HIDE(int, 5)]); }
CASE(index_negative) { KEEP(padded.array[HIDE(short, -2)]); }
CASE(index_64) { KEEP(padded.array[HIDE(long long, -3)]); }
#ifndef __NVPTX__
CASE(empty_array) { char array[HIDE(int, 0)]; KEEP(&array); }
CASE(negative_array) { char array[HIDE(long long, -4)]; KEEP(&array); }
#endif

CASE(float_to_int) { KEEP((int)HIDE(float, 3e9f)); }
CASE(float_to_char) { KEEP((unsigned char)HIDE(float, -1.25f)); }
CASE(double_to_short) { KEEP((short)HIDE(double, 123456.5)); }
CASE(double_rounds_up) { KEEP((short)HIDE(double, 999999.5)); }
CASE(double_to_long) { KEEP((long long)HIDE(double, -DBL_MAX)); }
CASE(long_double) { KEEP((int)HIDE(long double, 1.2345678e30L)); }
CASE(largest_long_double) { KEEP((unsigned int)HIDE(long double, LDBL_MAX)); }
CASE(infinity) { KEEP((int)HIDE(long double, -__builtin_infl())); }
CASE(not_a_number) { KEEP((int)HIDE(double, __builtin_nan(""))); }
CASE(long_not_a_number) { KEEP((int)HIDE(long double, -__builtin_nanl(""))); }

CASE(bad_bool) { *FIXED = 200; KEEP(*HIDE(bool *, (bool *)FIXED)); }
CASE(trailing_zeros) { KEEP(__builtin_ctz(HIDE(unsigned int, 0))); }
CASE(leading_zeros) { KEEP(__builtin_clzll(HIDE(unsigned long long, 0))); }

__attribute__((nonnull(2), noinline)) static void take(void *first, void *second)
{
	KEEP(first);
	KEEP(second);
}

__attribute__((returns_nonnull, noinline)) static void *give(void)
{
	return HIDE(void *, 0);
}

CASE(null_argument) { take(FIXED, HIDE(void *, 0)); }
CASE(null_return) { KEEP(give()); }

CASE(pointer_wraps_up) { KEEP(HIDE(char *, (char *)-16) + HIDE(long, 32)); }
CASE(pointer_wraps_down) { KEEP(HIDE(char *, (char *)16) + HIDE(long, -32)); }
CASE(pointer_becomes_null) { KEEP(HIDE(char *, (char *)-16) + HIDE(long, 16)); }
CASE(null_with_offset) { KEEP(HIDE(char *, 0) + HIDE(long, -8)); }
CASE(unreachable) { if (HIDE(int, 1)) __builtin_unreachable(); }

#ifdef __SIZEOF_INT128__
#define INT128_MAX ((__int128)(~(unsigned __int128)0 >> 1))
CASE(add_128) { KEEP(HIDE(__int128, INT128_MAX - 0xabc) + HIDE(__int128, 0xdef)); }
CASE(multiply_128) { KEEP(HIDE(__int128, -INT128_MAX / 3) * HIDE(__int128, -5)); }
CASE(negate_128) { KEEP(-HIDE(__int128, -INT128_MAX - 1)); }
CASE(shift_128) { KEEP(HIDE(__int128, (__int128)0x1234 << 70) << HIDE(__int128, 60)); }
CASE(cast_to_128) { KEEP((__int128)HIDE(double, 1e40)); }
#endif
