/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef __PERF_PACKED_SYMBOLS_H
#define __PERF_PACKED_SYMBOLS_H

#include <linux/types.h>

struct packed_symbols;
struct rb_root_cached;
struct symbol;

/*
 * Takes most symbols out of @tree and frees them, so nobody may point to them
 * yet. Returns NULL and changes nothing if that cannot be done, or would not
 * pay. @nr is about how many there are.
 */
struct packed_symbols *packed_symbols__new(struct rb_root_cached *tree, size_t nr);
void packed_symbols__delete(struct packed_symbols *packed);

/* Finds what the whole tree would have, and puts it back into @tree. */
struct symbol *packed_symbols__find(struct packed_symbols *packed, struct rb_root_cached *tree,
				    u64 addr);

/* Puts every symbol back into @tree. */
void packed_symbols__unpack(struct packed_symbols *packed, struct rb_root_cached *tree);

/* Whether a symbol was wanted and could not be allocated, in any dso. */
bool packed_symbols__failed(void);

#endif /* __PERF_PACKED_SYMBOLS_H */
