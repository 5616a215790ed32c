/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef __PERF_VARINT_H
#define __PERF_VARINT_H

/* Numbers as seven bits to a byte, lowest first. The top bit says that more follow. */

#include <linux/types.h>

#define VARINT_MAX_SIZE 10

/* Returns the byte after the number. */
static inline u8 *varint__put(u8 *to, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to++ = value;
	return to;
}

static inline u64 varint__get(const u8 **from)
{
	u64 value = 0;
	int shift = 0;
	u8 byte;

	do {
		byte = *(*from)++;
		value |= (u64)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return value;
}

#endif /* __PERF_VARINT_H */
