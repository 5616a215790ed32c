#include "unwind/rule_cache.h"

#include "unwind/frame_info.h"

struct cached_call {
    uint64_t offset, image;
    struct call_site call;
};

struct rule_cache rule_cache_new(struct symbolizer images, enum architecture architecture)
{
    return (struct rule_cache){images, architecture,
                               .by_place = TABLE_OF(HEAP_SYMBOLS, struct cached_rule, at),
                               .calls = TABLE_OF(HEAP_SYMBOLS, struct cached_call, call)};
}

void rule_cache_free(struct rule_cache *cache)
{
    array_for_each(struct frame_info *, info, &cache->binaries)
        frame_info_close(*info);
    array_free(HEAP_SYMBOLS, &cache->binaries);
    table_free(&cache->by_place);
    table_free(&cache->calls);
    array_free(HEAP_SYMBOLS, &cache->rules);
}

static struct frame_info *info_of(struct rule_cache *cache, uint32_t image)
{
    while (cache->binaries.count <= image)
        *array_push(HEAP_SYMBOLS, &cache->binaries) = NULL;
    struct frame_info **info = &cache->binaries.items[image];
    if (!*info) {
        struct image described = cache->images.describe(cache->images.owner, image);
        *info = frame_info_open(cache->images.options, &described, cache->architecture);
    }
    return *info;
}

static __attribute__((noinline)) uint32_t add_rule(struct rule_cache *cache, uint32_t image,
                                                   uint64_t offset)
{
    struct rule rule;
    frame_info_find(info_of(cache, image), offset, &rule);
    if (rule.kind == RULE_NONE)
        rule = *rule_for_frame_pointer(cache->architecture);
    /* Only the used part of a rule is kept, but a whole one fits behind the last. */
    uint32_t at = (uint32_t)cache->rules.count;
    memcpy(array_extend(HEAP_SYMBOLS, &cache->rules, sizeof rule), &rule, sizeof rule);
    cache->rules.count = at + rule_size(&rule);
    return at;
}

const struct rule *rule_cache_find(struct rule_cache *cache, uint32_t image, uint64_t offset)
{
    size_t known = cache->by_place.count;
    struct cached_rule *cached = table_put(&cache->by_place, &(struct cached_rule){offset, image});
    if (cache->by_place.count > known)
        cached->at = add_rule(cache, image, offset);
    return (const struct rule *)(cache->rules.items + cached->at);
}

struct call_site rule_cache_find_call(struct rule_cache *cache, uint32_t image, uint64_t offset)
{
    size_t known = cache->calls.count;
    struct cached_call *cached = table_put(&cache->calls, &(struct cached_call){offset, image});
    if (cache->calls.count > known) {
        cached->call = frame_info_find_call(info_of(cache, image), offset);
        cached->call.image = image;
    }
    return cached->call;
}
