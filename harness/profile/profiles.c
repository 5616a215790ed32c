#include "profile/profiles.h"

#include "base/notice.h"
#include "base/output.h"
#include "profile/own_wrappers.h"
#include "profile/pprof.h"
#include "profile/profile_summary.h"
#include "stacks/folded.h"
#include "stacks/proto.h"
#include "stacks/wrappers.h"

#include <errno.h>

bool profiles_save(const struct call_tree *tree, const char *stem, struct error *error)
{
    struct output output;
    if (!proto_save(tree, path_of("%s.pb.gz", stem).text, error) ||
        !output_open(&output, path_of("%s.folded", stem).text, error))
        return false;
    folded_write(tree, output.file);
    return output_commit(&output, error);
}

enum file {
    FILE_DUMP,
    FILE_PROTO,
    FILE_FOLDED,
    FILE_TOP,
    FILE_DIFFERENCE, /* written by the scripts */
    FILES
};

static bool write_files(struct study *study, struct result *result, struct profile *profile,
                        const struct profile_source *source, struct error *error)
{
    static const char *const endings[FILES] = {"heap", "pb.gz", "folded", "top.txt", "diff.txt"};
    const char *view = source->view.name;
    struct path stem = path_of("profiles/%s.%s%s%s", source->label, profile->profiler,
                               view ? "-" : "", view ? view : ""),
                paths[FILES];
    const char *names[FILES];
    for (enum file file = 0; file < FILES; file++) {
        names[file] = words_format(&result->kept, "%s.%s", stem.text, endings[file]);
        if (!folder_claim(&study->folder, names[file], &paths[file], error))
            return false;
    }
    if (source->dump && rename(source->dump, paths[FILE_DUMP].text) != 0)
        return fail_input(error, "cannot write %s: %s", paths[FILE_DUMP].text, strerror(errno));
    if (!profiles_save(&source->named->tree, path_of("%s/%s", study->folder.path, stem.text).text,
                       error))
        return false;
    profile->proto = names[FILE_PROTO];
    profile->folded = names[FILE_FOLDED];
    profile->dump = source->dump ? names[FILE_DUMP] : profile->proto;

    struct pprof_job job = {pprof_find(source->profiler ? source->profiler->pprof : NULL),
                            source->named,
                            paths[FILE_DUMP].text,
                            paths[FILE_PROTO].text,
                            paths[FILE_TOP].text,
                            profile->is_sampled};
    if (job.pprof.command)
        profile->pprof = job.pprof.command;
    if (!job.pprof.command || view || source->is_of_holders)
        return true;
    profile->top = names[FILE_TOP];
    return pprof_write_top(&job, error);
}

void profiles_find_wrappers(const struct study *study, struct result *result,
                            const struct call_tree *heap)
{
    array_for_each(char *const, pattern, &study->wrappers.list)
        words_add(&result->wrappers, *pattern);
    if (heap)
        own_wrappers_find(heap, &result->wrappers);
}

bool profiles_add(struct study *study, struct result *result, const struct profile_source *source,
                  struct error *error)
{
    const struct named_profile *named = source->named;
    struct profile *profile = array_push(HEAP_ANALYSIS, &result->profiles);
    *profile = (struct profile){
        .is_of_holders = source->is_of_holders,
        .profiler = source->profiler        ? source->profiler->name
                    : source->is_of_holders ? HOLDERS_PROFILER
                    : named->is_of_pages    ? PAGE_PROFILER
                                            : EXACT_PROFILER,
        .pprof = "pprof",
        .program = result_keep(result, path_from_here(source->program).text),
        .scope = source->view.scope ? source->view.scope : "process",
        .moment = source->view.moment,
        .seconds = source->seconds,
        .is_sampled = source->profiler && source->profiler->is_sampled,
        .is_stripped = named->is_program_stripped,
    };
    struct wrappers wrappers = wrappers_new(
        result->wrappers.list.count ? &result->wrappers : &study->wrappers, named->is_of_pages);
    if (source->is_of_holders)
        profile_summarize_stacks(result, profile, &named->tree);
    else
        profile_summarize(result, profile, &named->tree, &wrappers);
    if (named->is_of_pages && !source->view.moment)
        profile_summarize_pages(result, profile, &named->tree, &named->data, &wrappers);
    wrappers_free(&wrappers);
    for (size_t i = 0; i < named->unnamed.list.count; i += 2)
        result_define(result, &profile->unnamed, base_name(named->unnamed.list.items[i]),
                      named->unnamed.list.items[i + 1]);
    return !study->results.folder || write_files(study, result, profile, source, error);
}
