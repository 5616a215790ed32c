/* Gives a heap profile its names, from the very binaries that ran, or not at all. */
#pragma once

#include "base/words.h"
#include "profile/raw_profile.h"
#include "profile/runtime_frames.h"
#include "stacks/call_tree.h"
#include "symbols/symbolizer.h"

/* Keeps the symbols of each binary for later profiles. All zero is empty. */
struct namer {
    ARRAY(struct known_file *) files; /* the symbolizer's images */
    struct symbolizer symbolizer;
    const struct runtime_frames *runtime_frames; /* borrowed; may be NULL */
};

void namer_free(struct namer *namer);

struct named_profile {
    struct call_tree tree;
    ARRAY(uint32_t) leaves; /* the node of each raw stack that has any amount, in their order */
    struct words unnamed; /* in pairs: a module that allocates without names, and what would help */
    struct call_tree data; /* of pages: a binary's own, by symbol */
    bool is_program_stripped, is_of_pages;
    /* As pprof's Perl script takes them: an address, a space, and its functions, outermost first.
     */
    struct words symbols;
};

void named_profile_free(struct named_profile *named);

/* Frames within the allocator are left out. Source files under `root`, if not NULL, lose it. */
struct named_profile namer_name(struct namer *namer, const struct raw_profile *raw,
                                const char *root);

/* The debug information for a frame of a profile that has been named, with its address; or NULL. */
struct source_lines *namer_lines_at(struct namer *namer, const struct raw_profile *raw,
                                    uint64_t frame, uint64_t *link_address);
