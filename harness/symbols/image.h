/* Something with code in it, as a trace or a profile describes it. */
#pragma once

#include "base/build_id.h"
#include "symbols/kallsyms.h"

enum image_kind {
    IMAGE_NAMELESS,
    IMAGE_FILE,
    IMAGE_VDSO,
    IMAGE_JIT,
    IMAGE_KERNEL,
    IMAGE_MODULE,
    IMAGE_FUNCTION, /* made at run time; `path` is its only symbol */
};

struct recorded_kernel {
    struct build_id id;
    const char *release; /* as from uname -r, or ""; checked when there is no id */
    struct kernel_reference reference;
};

/* It borrows its texts. */
struct image {
    enum image_kind kind;
    const char *path;
    const char *short_name; /* for a module, as in "[ext4]" */
    struct build_id id;     /* of size 0 to accept whatever is there */
    int32_t pid;            /* of a process that mapped it, or 0 */
    bool is_32_bit;
    struct recorded_kernel kernel; /* that it ran under */
};

static inline bool image_is_in_kallsyms(const struct image *image)
{
    return image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE;
}
