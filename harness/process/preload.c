#include "process/preload.h"

#include "base/file.h"
#include "base/notice.h"
#include "process/launch.h"
#include "process/resources.h"

/* The loader only complains of a preload that it cannot find, so a complaint is the answer. */
static bool can_preload(const char *library)
{
    struct error error;
    struct path program = resource_worker(), setting = path_of("LD_PRELOAD=%s", library);
    int status, errors = file_open_in_memory(&error);
    struct launch launch = {(const char *[]){program.text, "--version", NULL},
                            (const char *[]){setting.text, "HEAPPROFILE", NULL}, .input = -1,
                            .output = -1, .errors = errors};
    char said[1024] = "";
    bool can = errors >= 0 && launch_run(&launch, &status, &error) &&
               file_read_at(errors, said, sizeof said - 1, 0) >= 0 &&
               !strstr(said, "cannot be preloaded");
    file_close(errors);
    return can;
}

static const char *library_of(const struct allocator *allocator)
{
    static const struct allocator *asked;
    static const char *answer;
    if (allocator->older_library && allocator != asked) {
        asked = allocator;
        answer = can_preload(allocator->library) ? allocator->library : allocator->older_library;
    }
    return allocator->older_library ? answer : allocator->library;
}

bool preload_is_installed(const struct allocator *allocator)
{
    return allocator->is_default || can_preload(library_of(allocator));
}

void preload_settings(struct words *settings, const struct allocator *allocator, bool profiled,
                      const char *first, const char *last)
{
    const char *libraries[] = {first, allocator->is_default ? NULL : library_of(allocator),
                               profiled ? allocator->profiler->preload : NULL, last};
    struct words scratch = {0};
    const char *list = "";
    for (size_t i = 0; i < LENGTH(libraries); i++)
        if (libraries[i] && *libraries[i])
            list = words_format(&scratch, "%s%c%s", list, *list ? ':' : '=', libraries[i]);
    words_format(settings, "LD_PRELOAD%s", list);
    words_free(&scratch);
    words_add(settings, "HEAPPROFILE"); /* it would turn a timed run into a profiled one */
    for (size_t i = 0; profiled && i < LENGTH(allocator->profiler->settings); i++)
        if (allocator->profiler->settings[i])
            words_add(settings, allocator->profiler->settings[i]);
}

bool preload_keep_installed(struct choices *chosen, bool insists, struct error *error)
{
    size_t kept = 0;
    choices_for_each(struct allocator, allocator, chosen) {
        if (preload_is_installed(allocator))
            chosen->list.items[kept++] = allocator;
        else if (insists)
            return fail_measurement(error, "%s cannot be loaded; is %s installed?", allocator->name,
                                    allocator->package);
        else
            note("leaving out %s; install %s to have it", allocator->name, allocator->package);
    }
    chosen->list.count = kept;
    return true;
}
