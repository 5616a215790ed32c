#include "cli/present.h"

#include "base/file.h"
#include "cli/console.h"
#include "cli/scripts.h"
#include "results/json.h"

#include <errno.h>
#include <stdlib.h>

static void run_or_exit(const char *command, const struct words *settings)
{
    int status = script_run(command, settings);
    if (status != 0)
        _Exit(status);
}

void present_open(struct study *study, const struct arguments *arguments, const char *folder)
{
    struct error error;
    must(study_open(study, arguments->line, folder, &error), &error);
    study->wrappers = option_words(arguments, "wrapper");
    if (folder)
        run_or_exit("check", &(struct words){0});
}

void present_must(struct study *study, bool succeeded, const struct error *error)
{
    if (!succeeded && study_save_failed(study, error))
        note("what was measured is in %s/" RESULTS_FILE ", marked as incomplete",
             study->results.folder);
    must(succeeded, error);
}

static void present_folder(struct study *study, bool as_json)
{
    struct error error;
    struct words settings = {0};
    must(folder_save(&study->folder, &study->results, &error), &error);
    words_format(&settings, "results=%s/" RESULTS_FILE, study->results.folder);
    words_format(&settings, "output=%s", study->results.folder);
    words_format(&settings, "format=%s", as_json ? "json" : "table");
    int status = script_run("finish", &settings);
    words_free(&settings);
    present_must(study, status == 0 || fail_measurement(&error, "the report could not be finished"),
                 status == ERROR_INPUT
                     ? &(struct error){ERROR_INPUT, "the report could not be written"}
                     : &error);
    must(folder_commit(&study->folder, &error), &error);
}

static void present_tables(const struct results *results)
{
    struct error error;
    struct words settings = {0};
    int fd = file_open_in_memory(&error);
    must(fd >= 0, &error);
    FILE *file = heap_checked(fdopen(fd, "w"));
    results_write(results, LAYOUT_LINE_PER_RESULT, file);
    if (fflush(file) != 0 || ferror(file))
        die_with(ERROR_INPUT, "cannot hand the results to the scripts: %s", strerror(errno));
    words_format(&settings, "results=%s", file_path_of_fd(fd).text);
    run_or_exit("finish", &settings);
    words_free(&settings);
    fclose(file);
}

void present_close(struct study *study, const struct arguments *arguments)
{
    bool as_json = option_flag(arguments, "json");
    progress_clear();
    if (study->results.folder)
        present_folder(study, as_json);
    else if (as_json)
        results_write(&study->results, LAYOUT_INDENTED, stdout);
    else
        present_tables(&study->results);
    study_close(study);
}
