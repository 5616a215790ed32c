#include "run/settings.h"

#include "base/util.h"

#include <fnmatch.h>

bool setting_tunes_memory(const char *setting)
{
    static const char *const prefixes[] = {"MALLOC_",         "MIMALLOC_",   "TCMALLOC_",
                                           "GLIBC_TUNABLES=", "LD_PRELOAD=", "PYTHONMALLOC=",
                                           "GOGC=",           "GOMEMLIMIT="};
    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (starts_with(setting, prefixes[i]))
            return true;
    return false;
}

bool setting_is_public(const char *setting)
{
    return setting_tunes_memory(setting) ||
           fnmatch("+([!=])={+([[:alnum:]_-])}?([kKmMgG]?(i)?([bB]))", setting, FNM_EXTMATCH) == 0;
}
