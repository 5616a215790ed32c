#include "allocators/allocator.h"

#include <gnu/libc-version.h>
#include <malloc.h>

static bool glibc_held(uint64_t *bytes)
{
    /* Large blocks are mapped one by one, and show only in the second figure. */
    struct mallinfo2 info = mallinfo2();
    *bytes = info.uordblks + info.hblkhd;
    return true;
}

const struct allocator glibc_allocator = {
    .name = "glibc",
    .library = "libc.so.6",
    .package = "libc6",
    .is_default = true,
    .held = glibc_held,
    .version = gnu_get_libc_version,
};
