// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The log is a stream of items. Each starts with a number that has its kind in
 * the lowest bits; the rest of that number, and what follows, depend on it:
 *
 *   FRAME  the number of a site, then the address's distance from the site's
 *   LINK   the frames from here to END belong to a trail
 *   MERGE  another trail, whose position follows, is merged into a trail
 *   END    the number of a site that holds the thread, then the period
 *
 * LINK and MERGE hold the distance back to their trail's previous item, or 0.
 * A trail is the position of its latest item, so a row needs no list.
 */
#include <errno.h>
#include <stdlib.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include "callchain.h"
#include "callchain-log.h"
#include "map.h"
#include "thread.h"
#include "varint.h"

enum item_kind {
	ITEM_FRAME,
	ITEM_LINK,
	ITEM_MERGE,
	ITEM_END,
};

#define KIND_BITS	2
#define ITEM_MAX_SIZE	(2 * VARINT_MAX_SIZE)
#define CHUNK_SIZE	65536
#define FIRST_SLOT_BITS	10

/* What frames have in common. It holds references to the map and the thread. */
struct site {
	struct map_symbol	ms;
	const char		*srcline;
	u64			ip;
};

#define SITES_PER_CHUNK	(CHUNK_SIZE / sizeof(struct site))

/* Memory that grows without being copied, and without being doubled. */
struct chunks {
	void	**table;
	size_t	nr;
};

struct callchain_log {
	/* An item may run past its chunk's CHUNK_SIZE, but the next starts a new chunk. */
	struct chunks			items;
	u64				size;

	struct chunks			sites;
	u32				nr_sites;
	/* A hash table of site numbers plus one. */
	u32				*slots;
	unsigned int			slot_bits;

	/* While a sample is being written. */
	struct callchain_cursor		*cursor;
	struct callchain_cursor_node	*next_frame;
	u64				frames_written;
};

struct item {
	enum item_kind	kind;
	u64		first, second;
};

static int chunks__grow(struct chunks *chunks, size_t size)
{
	void **table = realloc(chunks->table, (chunks->nr + 1) * sizeof(*table));

	if (!table)
		return -ENOMEM;

	chunks->table = table;
	table[chunks->nr] = malloc(size);
	if (!table[chunks->nr])
		return -ENOMEM;
	chunks->nr++;
	return 0;
}

static void chunks__exit(struct chunks *chunks)
{
	while (chunks->nr)
		free(chunks->table[--chunks->nr]);
	zfree(&chunks->table);
}

static struct site *log__site(const struct callchain_log *log, u32 number)
{
	struct site *chunk = log->sites.table[number / SITES_PER_CHUNK];

	return &chunk[number % SITES_PER_CHUNK];
}

/* Under reference count checking, a pointer is not its object's identity. */
static bool site__equal(const struct site *a, const struct site *b)
{
	return a->ms.sym == b->ms.sym && a->srcline == b->srcline &&
	       RC_CHK_EQUAL(a->ms.map, b->ms.map) && RC_CHK_EQUAL(a->ms.thread, b->ms.thread);
}

static u32 site__hash(const struct site *site, unsigned int bits)
{
	u64 key = (uintptr_t)site->ms.sym * GOLDEN_RATIO_64 + (uintptr_t)site->srcline;

	if (site->ms.map)
		key = key * GOLDEN_RATIO_64 + (uintptr_t)RC_CHK_ACCESS(site->ms.map);
	if (site->ms.thread)
		key = key * GOLDEN_RATIO_64 + (uintptr_t)RC_CHK_ACCESS(site->ms.thread);
	return hash_64(key ^ key >> 32, bits);
}

/* The site's slot, or the empty one where it belongs. */
static u32 *log__slot(const struct callchain_log *log, const struct site *site)
{
	u32 i = site__hash(site, log->slot_bits);

	while (log->slots[i] && !site__equal(log__site(log, log->slots[i] - 1), site))
		i = (i + 1) & ((1U << log->slot_bits) - 1);
	return &log->slots[i];
}

static int log__resize_slots(struct callchain_log *log, unsigned int bits)
{
	zfree(&log->slots);
	if (bits < 32)
		log->slots = calloc(1U << bits, sizeof(*log->slots));
	if (!log->slots)
		return -ENOMEM;

	log->slot_bits = bits;
	for (u32 i = 0; i < log->nr_sites; i++)
		*log__slot(log, log__site(log, i)) = i + 1;
	return 0;
}

/* Returns the site's number, or an error. */
static s64 log__findnew_site(struct callchain_log *log, struct site *site)
{
	struct site *new;
	u32 *slot;

	if (log->nr_sites >> (log->slot_bits - 1) && log__resize_slots(log, log->slot_bits + 1))
		return -ENOMEM;

	slot = log__slot(log, site);
	if (*slot)
		return *slot - 1;

	if (log->nr_sites % SITES_PER_CHUNK == 0 && chunks__grow(&log->sites, CHUNK_SIZE))
		return -ENOMEM;
	new = log__site(log, log->nr_sites);
	*new = *site;
	map_symbol__copy(&new->ms, &site->ms);
	*slot = ++log->nr_sites;
	return *slot - 1;
}

static u64 position_after(u64 position, size_t item_size)
{
	return min_t(u64, position + item_size, (position / CHUNK_SIZE + 1) * CHUNK_SIZE);
}

static int log__write(struct callchain_log *log, enum item_kind kind, u64 first, u64 second)
{
	u8 *start, *end;

	if (log->size / CHUNK_SIZE == log->items.nr &&
	    chunks__grow(&log->items, CHUNK_SIZE + ITEM_MAX_SIZE))
		return -ENOMEM;

	start = log->items.table[log->size / CHUNK_SIZE] + log->size % CHUNK_SIZE;
	end = varint__put(start, first << KIND_BITS | kind);
	if (kind != ITEM_LINK)
		end = varint__put(end, second);
	log->size = position_after(log->size, end - start);
	return 0;
}

/* Moves @position on to the next item. */
static struct item log__read(const struct callchain_log *log, u64 *position)
{
	const u8 *start = log->items.table[*position / CHUNK_SIZE] + *position % CHUNK_SIZE;
	const u8 *end = start;
	u64 head = varint__get(&end);
	struct item item = { head & ((1 << KIND_BITS) - 1), head >> KIND_BITS, 0 };

	if (item.kind != ITEM_LINK)
		item.second = varint__get(&end);
	*position = position_after(*position, end - start);
	return item;
}

static int log__extend_trail(struct callchain_log *log, u64 *trail, enum item_kind kind, u64 other)
{
	u64 distance = *trail ? log->size - *trail : 0;

	*trail = log->size;
	return log__write(log, kind, distance, other);
}

/* Moves the sign to the lowest bit, so that a small negative number is short too. */
static u64 fold_sign(u64 value)
{
	return value << 1 ^ -(value >> 63);
}

static u64 unfold_sign(u64 value)
{
	return value >> 1 ^ -(value & 1);
}

static int log__write_frames(struct callchain_log *log, u64 end)
{
	for (; log->frames_written < end; log->frames_written++) {
		struct callchain_cursor_node *frame = log->next_frame;
		struct site site = {
			.ms = { .map = frame->ms.map, .sym = frame->ms.sym },
			.srcline = frame->srcline,
			.ip = frame->ip,
		};
		s64 number = log__findnew_site(log, &site);

		if (number < 0 || log__write(log, ITEM_FRAME, number,
					     fold_sign(frame->ip - log__site(log, number)->ip)))
			return -ENOMEM;
		log->next_frame = frame->next;
	}
	return 0;
}

struct callchain_log *callchain_log__new(void)
{
	struct callchain_log *log = zalloc(sizeof(*log));

	if (!log || log__resize_slots(log, FIRST_SLOT_BITS)) {
		free(log);
		return NULL;
	}
	/* No item is at the position that stands for an empty trail. */
	log->size = 1;
	return log;
}

void callchain_log__delete(struct callchain_log *log)
{
	if (!log)
		return;

	for (u32 i = 0; i < log->nr_sites; i++)
		map_symbol__exit(&log__site(log, i)->ms);
	chunks__exit(&log->sites);
	chunks__exit(&log->items);
	free(log->slots);
	free(log);
}

int callchain_log__append(struct callchain_log *log, u64 *trail, struct callchain_cursor *cursor,
			  u64 first)
{
	if (first >= cursor->nr)
		return 0;

	if (!log->cursor) {
		log->cursor = cursor;
		log->next_frame = cursor->first;
		log->frames_written = 0;
	}
	return log__write_frames(log, first) ?: log__extend_trail(log, trail, ITEM_LINK, 0);
}

int callchain_log__end_sample(struct callchain_log *log, u64 period)
{
	struct callchain_cursor *cursor = log->cursor;
	struct site owner = {};
	s64 number;

	if (!cursor)
		return 0;

	log->cursor = NULL;
	if (log__write_frames(log, cursor->nr))
		return -ENOMEM;

	/* All frames of a chain are of one thread. */
	owner.ms.thread = cursor->first->ms.thread;
	number = log__findnew_site(log, &owner);
	return number < 0 ? number : log__write(log, ITEM_END, number, period);
}

int callchain_log__merge(struct callchain_log *log, u64 *dst, u64 src)
{
	return src ? log__extend_trail(log, dst, ITEM_MERGE, src) : 0;
}

static int log__replay_chain(struct callchain_log *log, u64 position, struct callchain_root *root,
			     struct callchain_cursor *cursor)
{
	struct callchain_cursor_node *frame;
	struct item item;

	callchain_cursor_reset(cursor);
	while ((item = log__read(log, &position)).kind != ITEM_END) {
		struct site *site;

		if (item.kind != ITEM_FRAME)
			continue;
		site = log__site(log, item.first);
		if (callchain_cursor_append(cursor, site->ip + unfold_sign(item.second), &site->ms,
					    false, NULL, 0, 0, 0, site->srcline))
			return -ENOMEM;
	}

	frame = cursor->first;
	for (u64 i = 0; i < cursor->nr; i++, frame = frame->next)
		frame->ms.thread = thread__get(log__site(log, item.first)->ms.thread);
	return callchain_append(root, cursor, item.second) ? -ENOMEM : 0;
}

static int log__replay_merge(struct callchain_log *log, u64 trail, struct callchain_root *root,
			     struct callchain_cursor *cursor)
{
	struct callchain_root other = {};
	int err;

	callchain_init(&other);
	err = callchain_log__replay(log, trail, &other);
	callchain_cursor_reset(cursor);
	if (!err && callchain_merge(cursor, root, &other))
		err = -ENOMEM;
	free_callchain(&other);
	return err;
}

static u64 log__previous(const struct callchain_log *log, u64 position)
{
	u64 next = position, distance = log__read(log, &next).first;

	return distance ? position - distance : 0;
}

int callchain_log__replay(struct callchain_log *log, u64 trail, struct callchain_root *root)
{
	struct callchain_cursor *cursor = get_tls_callchain_cursor();
	u64 *positions;
	size_t nr = 0;
	int err = 0;

	if (!trail)
		return 0;

	for (u64 position = trail; position; position = log__previous(log, position))
		nr++;
	positions = cursor ? calloc(nr, sizeof(*positions)) : NULL;
	if (!positions)
		return -ENOMEM;
	for (size_t i = nr; i--; trail = log__previous(log, trail))
		positions[i] = trail;

	/* In the order of their arrival, on which the tree's shape depends. */
	for (size_t i = 0; !err && i < nr; i++) {
		struct item item = log__read(log, &positions[i]);

		if (item.kind == ITEM_LINK)
			err = log__replay_chain(log, positions[i], root, cursor);
		else
			err = log__replay_merge(log, item.second, root, cursor);
	}
	free(positions);
	return err;
}
