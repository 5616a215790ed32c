#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct digest digest_of(const char *text)
{
    XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
    return (struct digest){hash.low64, hash.high64};
}
