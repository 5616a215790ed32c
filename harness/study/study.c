#include "study/study.h"

#include "base/notice.h"
#include "measure/preload.h"

bool study_open(struct study *study, const char *const *line, const char *folder,
                struct error *error)
{
    *study = (struct study){results_new(line), .folder = {.lock = -1, .list = -1},
                            .executor = {job_execute, command_execute}};
    if (folder && !folder_open(&study->folder, folder, line, error))
        return false;
    study->results.folder = folder;
    return true;
}

void study_close(struct study *study)
{
    folder_close(&study->folder);
    namer_free(&study->namer);
    words_free(&study->wrappers);
    results_free(&study->results);
}

bool study_checkpoint(struct study *study, struct error *error)
{
    return !study->results.folder || folder_checkpoint(&study->folder, &study->results, error);
}

bool study_save_failed(struct study *study, const struct error *cause)
{
    struct error ignored;
    study->results.incomplete = words_add(&study->results.kept, cause->text);
    return study->results.folder && study->results.list.count &&
           folder_save(&study->folder, &study->results, &ignored);
}

bool study_keep_installed(struct choices *chosen, bool insists, struct error *error)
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

struct short_text installed_perf_version(void)
{
    static const char prefix[] = "perf version ";
    struct words lines = {0};
    struct error ignored;
    struct short_text version = {""};
    if (launch_for_lines((const char *[]){"perf", "--version", NULL}, &lines, &ignored) &&
        lines.list.count && starts_with(lines.list.items[0], prefix))
        text_format(version.text, sizeof version.text, "%s", lines.list.items[0] + strlen(prefix));
    words_free(&lines);
    return version;
}
