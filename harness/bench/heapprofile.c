#include "bench/heapprofile.h"

#include "base/notice.h"
#include "bench/replays.h"
#include "process/resources.h"
#include "profile/profiles.h"

#include <stdlib.h>
#include <unistd.h>

struct path heapprofile_prefix(void)
{
    const char *variable = getenv("HEAPPROFILE");
    struct path prefix = path_of("%s", variable ? variable : "");
    /* If the user preloaded tcmalloc too, it has marked the variable by setting the top bit of its
     * first byte, and at exit would write a dump of this process over the worker's. */
    uint64_t held;
    if (tcmalloc_allocator.held(&held)) {
        prefix.text[0] &= 0x7f;
        tcmalloc_allocator.profiler->stop();
    }
    return prefix;
}

bool heapprofile_take(const struct job *job, const struct outcome *survey, const char *prefix,
                      struct error *error)
{
    /* As gperftools would: pprof adds up every dump that a glob finds. */
    for (int number = 1; unlink(path_of("%s.%04d.heap", prefix, number).text) == 0; number++)
        ;
    struct path dump = path_of("%s.0001.heap", prefix);
    struct job profiled = {job->input,          job->strategy,
                           &tcmalloc_allocator, .rows_keep_maps = job->rows_keep_maps,
                           .dump = dump.text,   .dump_prefix = prefix};
    struct raw_profile raw;
    bool taken = replays_dump(&profiled, survey, &raw, error);
    if (taken) {
        struct namer namer = {0};
        struct named_profile named = namer_name(&namer, &raw, NULL);
        taken = profiles_save(&named.tree, prefix, error);
        named_profile_free(&named);
        namer_free(&namer);
    }
    if (taken) {
        note("the peak is the dump %s (%s), taken in a run of its own", dump.text,
             text_bytes(raw_profile_total(&raw)).text);
        note("open it with: google-pprof --text %s %s", resource_worker().text, dump.text);
        note("or with Go's: pprof -top %s.pb.gz", prefix);
    }
    raw_profile_free(&raw);
    return taken;
}
