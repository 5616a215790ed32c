#include "heap/inherited.h"

struct inherited inherited_new(void)
{
    return (struct inherited){TABLE_OF(HEAP_ANALYSIS, struct inherited_heap, bytes)};
}

void inherited_free(struct inherited *inherited)
{
    for (size_t i = 0; i < inherited->heaps.count; i++)
        array_free(HEAP_ANALYSIS,
                   &((struct inherited_heap *)table_at(&inherited->heaps, i))->freed);
    table_free(&inherited->heaps);
}

void inherited_add(struct inherited *inherited, const struct member *child, uint64_t bytes)
{
    ((struct inherited_heap *)table_put(&inherited->heaps, &child->serial))->bytes = bytes;
}

struct inherited_heap *inherited_find(const struct inherited *inherited,
                                      const struct member *member)
{
    return member ? table_find(&inherited->heaps, &member->serial) : NULL;
}

/* Of the last child that a process forked before that serial. */
static struct inherited_heap *last_before(const struct inherited *inherited,
                                          const struct tree *tree, pid_t parent, uint64_t family,
                                          uint64_t serial)
{
    const struct member *last = NULL;
    tree_for_each(other, tree) {
        if (other->parent == parent && other->family == family && other->serial < serial &&
            (!last || other->serial > last->serial) && inherited_find(inherited, other))
            last = other;
    }
    return inherited_find(inherited, last);
}

struct inherited_heap *inherited_youngest(const struct inherited *inherited,
                                          const struct tree *tree, const struct member *parent)
{
    return last_before(inherited, tree, parent->pid, parent->family, UINT64_MAX);
}

static struct inherited_heap *older_sibling(const struct inherited *inherited,
                                            const struct tree *tree, const struct member *child)
{
    return last_before(inherited, tree, child->parent, child->family, child->serial);
}

/* Returns what it cannot have. `heap` may be NULL. */
static uint64_t count_with(struct inherited_heap *heap, struct freed_blocks freed)
{
    if (!heap || heap->serial <= freed.birth)
        return freed.bytes;
    uint64_t room = heap->bytes - heap->passed_bytes;
    struct freed_blocks *same = NULL;
    array_for_each(struct freed_blocks, held, &heap->freed) {
        room -= held->bytes;
        same = held->birth == freed.birth ? held : same;
    }
    if (!same)
        *(same = array_push(HEAP_ANALYSIS, &heap->freed)) = (struct freed_blocks){freed.birth};
    same->bytes += MIN(freed.bytes, room);
    return freed.bytes - MIN(freed.bytes, room);
}

uint64_t inherited_parent_freed(struct inherited *inherited, const struct tree *tree,
                                const struct member *parent, struct freed_blocks freed)
{
    return count_with(inherited_youngest(inherited, tree, parent), freed);
}

/* Which blocks it freed is not known, so they are taken to be those that only it still had. */
uint64_t inherited_child_freed(struct inherited *inherited, const struct tree *tree,
                               const struct member *child, uint64_t left_bytes)
{
    struct inherited_heap *heap = inherited_find(inherited, child);
    uint64_t gone = 0;
    array_for_each(struct freed_blocks, held, &heap->freed) {
        uint64_t unpassed = heap->bytes - heap->passed_bytes;
        struct freed_blocks passed = {held->birth,
                                      MIN(held->bytes, unpassed - MIN(unpassed, left_bytes))};
        held->bytes -= passed.bytes;
        heap->passed_bytes += passed.bytes;
        gone += passed.bytes ? count_with(older_sibling(inherited, tree, child), passed) : 0;
    }
    return gone;
}

uint64_t inherited_end(struct inherited *inherited, const struct tree *tree,
                       const struct member *member, uint64_t own_bytes)
{
    struct inherited_heap *ended = inherited_find(inherited, member),
                          *child = inherited_youngest(inherited, tree, member);
    uint64_t gone = 0;
    if (ended && ended->freed.count) {
        struct inherited_heap *next = child ? child : older_sibling(inherited, tree, member);
        array_for_each(const struct freed_blocks, held, &ended->freed)
            gone += count_with(next, *held);
    }
    gone += count_with(child, (struct freed_blocks){0, own_bytes});
    if (ended) {
        array_free(HEAP_ANALYSIS, &ended->freed);
        table_remove(&inherited->heaps, ended);
    }
    return gone;
}
