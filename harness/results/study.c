#include "results/study.h"

#include "base/file.h"
#include "base/temporary.h"

bool study_open(struct study *study, const char *const *line, const char *folder,
                struct error *error)
{
    *study = (struct study){results_new(line), .folder = {.lock = -1, .list = -1}};
    temporary_clear_abandoned(file_temporary_folder());
    if (folder && !folder_open(&study->folder, folder, line, error))
        return false;
    study->results.folder = folder;
    return true;
}

void study_close(struct study *study)
{
    folder_close(&study->folder);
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
