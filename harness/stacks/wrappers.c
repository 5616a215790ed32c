#include "stacks/wrappers.h"

#include <fnmatch.h>

/* Case is ignored, so that the first line also covers PyMem_RawMalloc and sqlite3Realloc. */
static const char *const function_patterns[] = {
    "*malloc", "*malloc0", "*malloc64", "*malloc_n", "*malloc0_n", "*mallocarray", "*malloczero",
    "*mallocraw*", "*calloc", "*zalloc", "*realloc", "*realloc64", "*realloc_n", "*reallocarray",
    "x2nrealloc", "xpalloc", "*memalign", "*aligned_alloc", "*strdup", "*strndup", "*memdup",
    "*memdup2", "*asprintf", "*asprintf_*", "*getdelim", "getline", "_obstack_*",
    /* C++ */
    "operator new*", "std::*", "__gnu_cxx::*", "__cxa_allocate_exception",
    /* Rust */
    "alloc::*", "core::*", "hashbrown::*", "<alloc::*", "<core::*", "<std::*", "<hashbrown::*",
    "<* as alloc::*", "__rust_*alloc*", "__rdl_*", "__rg_*", "__rustc::*"};

/* Inlined functions may have only a short name, but their file tells. */
static const char *const file_patterns[] = {"*/include/c++/*", "*/library/alloc/src/*",
                                            "*/library/core/src/*", "*/library/std/src/*"};

static const char *const page_patterns[] = {
    "*memset*", "*memcpy*", "*memmove*", "*mempcpy*", "*memclr*", "*bzero*", "*st[rp]cpy*",
    "*st[rp]ncpy*",
    /* System calls, and stdio above them. */
    "read", "pread", "pread64", "recv", "recvfrom", "getrandom", "mmap", "mmap64", "__mmap*",
    "mlock*", "madvise", "*fallocate*", "syscall", "__syscall_cancel*", "__internal_syscall*",
    "__libc_read", "__libc_pread*", "__libc_recv", "__GI_*", "_IO_*", "*fread*",
    /* glibc's malloc inside, and a stripped C library. */
    "_int_*", "sysmalloc*", "alloc_perturb", "libc.so*+0x*",
    /* The allocators of Go and of Python. */
    "runtime.*", "pymalloc_*", "allocate_from_new_pool"};

/* Of a language's own frames, only the collections and strings that Java and node come with. */
static const char *const runtime_function_patterns[] = {"java.*", "jdk.*", "sun.*"};
static const char *const runtime_file_patterns[] = {"node:*"};

enum verdict {
    UNASKED,
    WRAPS,
    HOLDS
};

static bool matches(const char *const *patterns, size_t count, const char *text, int flags)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, flags) == 0)
            return true;
    return false;
}

struct wrappers wrappers_new(const struct words *more, bool are_of_pages)
{
    return (struct wrappers){more, are_of_pages};
}

void wrappers_free(struct wrappers *wrappers)
{
    array_free(HEAP_ANALYSIS, &wrappers->verdicts);
}

static bool is_listed(const struct wrappers *wrappers, enum frame_kind kind, const char *function,
                      const char *file)
{
    if (words_contain(wrappers->more, function) ||
        matches(words_argv(wrappers->more), wrappers->more->list.count, function, 0))
        return true;
    if (frame_is_of_runtime(kind))
        return matches(runtime_function_patterns, LENGTH(runtime_function_patterns), function, 0) ||
               matches(runtime_file_patterns, LENGTH(runtime_file_patterns), file, 0);
    return matches(function_patterns, LENGTH(function_patterns), function, FNM_CASEFOLD) ||
           matches(file_patterns, LENGTH(file_patterns), file, 0) ||
           (wrappers->are_of_pages && matches(page_patterns, LENGTH(page_patterns), function, 0));
}

static bool is_wrapper(struct wrappers *wrappers, const struct call_tree *tree, uint32_t node)
{
    uint32_t frame = call_tree_node(tree, node)->frame;
    while (wrappers->verdicts.count <= frame)
        *array_push(HEAP_ANALYSIS, &wrappers->verdicts) = UNASKED;
    uint8_t *verdict = &wrappers->verdicts.items[frame];
    if (*verdict == UNASKED)
        *verdict =
            is_listed(wrappers, call_tree_frame(tree, node)->kind, call_tree_function(tree, node),
                      names_text(&tree->names, call_tree_frame(tree, node)->file))
                ? WRAPS
                : HOLDS;
    return *verdict == WRAPS;
}

/* Native code allocates on behalf of the language's line that called it. */
static uint32_t skip_native(const struct call_tree *tree, uint32_t leaf)
{
    for (uint32_t node = leaf; node != NO_NODE; node = call_tree_node(tree, node)->parent)
        if (frame_is_of_runtime(call_tree_frame(tree, node)->kind))
            return node;
    return leaf;
}

uint32_t wrappers_skip(struct wrappers *wrappers, const struct call_tree *tree, uint32_t leaf)
{
    uint32_t node = leaf = skip_native(tree, leaf);
    while (node != NO_NODE && is_wrapper(wrappers, tree, node))
        node = call_tree_node(tree, node)->parent;
    /* A frame without a module is only a label. */
    return node == NO_NODE || !call_tree_frame(tree, node)->module ? leaf : node;
}
