/* The rules that were needed so far, by binary and offset; never by process. */
#pragma once

#include "base/hash.h"
#include "symbols/symbolizer.h"
#include "unwind/leaf.h"

struct cached_rule {
    uint64_t offset;
    uint32_t image;
    uint32_t at; /* in `rules` */
};

struct rule_cache {
    struct symbolizer images; /* only describes them */
    enum architecture architecture;
    ARRAY(struct frame_info *) binaries;
    struct table by_place, calls;
    ARRAY(char) rules;
};

struct rule_cache rule_cache_new(struct symbolizer images, enum architecture architecture);
void rule_cache_free(struct rule_cache *cache);

/* Never RULE_NONE: it guesses instead. The rule lasts until the next call. */
const struct rule *rule_cache_find(struct rule_cache *cache, uint32_t image, uint64_t offset);

/* For x86-64: the call that returns there. */
struct call_site rule_cache_find_call(struct rule_cache *cache, uint32_t image, uint64_t offset);
