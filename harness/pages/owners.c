#include "pages/owners.h"

#include "base/hash.h"

struct numbered {
    uint64_t hash;
    uint64_t number;
};

struct label {
    struct digest digest;
    uint64_t number;
};

struct owners owners_new(void)
{
    struct owners owners = {.by_hash = TABLE_OF(HEAP_ANALYSIS, struct numbered, number),
                            TABLE_OF(HEAP_ANALYSIS, struct label, number)};
    *array_push(HEAP_ANALYSIS, &owners.list) = NULL;
    return owners;
}

static size_t owner_bytes(size_t depth)
{
    return sizeof(struct owner) + depth * sizeof(uint64_t);
}

void owners_free(struct owners *owners)
{
    array_for_each(struct owner *, owner, &owners->list) {
        if (*owner)
            heap_free(HEAP_ANALYSIS, *owner, owner_bytes((*owner)->depth));
    }
    array_free(HEAP_ANALYSIS, &owners->list);
    array_free(HEAP_ANALYSIS, &owners->unused);
    table_free(&owners->by_hash);
    table_free(&owners->labels);
    words_free(&owners->texts);
}

uint32_t owners_add(struct owners *owners, const char *root, const uint64_t *frames, size_t depth)
{
    uint64_t hash = hash_mix(1, (uintptr_t)root);
    for (size_t i = 0; i < depth; i++)
        hash = hash_mix(hash + 1, frames[i]);
    struct numbered *known = table_put(&owners->by_hash, &hash);
    if (!known->number) {
        if (!owners->unused.count) {
            *array_push(HEAP_ANALYSIS, &owners->unused) = (uint32_t)owners->list.count;
            *array_push(HEAP_ANALYSIS, &owners->list) = NULL;
        }
        known->number = owners->unused.items[--owners->unused.count];
        struct owner *owner = heap_alloc(HEAP_ANALYSIS, owner_bytes(depth));
        *owner = (struct owner){hash, 0, root, depth};
        if (depth)
            memcpy(owner->frames, frames, depth * sizeof *frames);
        owners->list.items[known->number] = owner;
    }
    owners_hold(owners, (uint32_t)known->number);
    return (uint32_t)known->number;
}

uint32_t owners_label(struct owners *owners, const char *text)
{
    struct label *label = table_put(&owners->labels, &(struct label){digest_of(text)});
    if (!label->number)
        label->number = owners_add(owners, words_add(&owners->texts, text), NULL, 0);
    return (uint32_t)label->number;
}

void owners_drop(struct owners *owners, uint32_t number)
{
    struct owner *owner = owners->list.items[number];
    if (!owner || --owner->references)
        return;
    table_remove(&owners->by_hash, table_find(&owners->by_hash, &owner->hash));
    heap_free(HEAP_ANALYSIS, owner, owner_bytes(owner->depth));
    owners->list.items[number] = NULL;
    *array_push(HEAP_ANALYSIS, &owners->unused) = number;
}
