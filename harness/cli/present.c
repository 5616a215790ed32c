#include "cli/present.h"

#include "cli/console.h"
#include "cli/scripts.h"
#include "results/json.h"

#include <stdlib.h>

static void exit_unless_zero(int status)
{
    if (status != 0)
        _Exit(status);
}

void present_open(struct study *study, const struct arguments *arguments, const char *folder)
{
    struct error error;
    must(study_open(study, arguments->line, folder, &error), &error);
    study->wrappers = option_words(arguments, "wrapper");
    if (folder)
        exit_unless_zero(script_run("check", &(struct words){0}));
}

void present_must(struct study *study, bool succeeded, const struct error *error)
{
    if (!succeeded && study_save_failed(study, error))
        note("what was measured is in %s/" RESULTS_FILE ", marked as incomplete",
             study->results.folder);
    must(succeeded, error);
}

static void present_folder(struct study *study, bool as_json, struct words *settings)
{
    struct error error;
    must(folder_save(&study->folder, &study->results, &error), &error);
    words_format(settings, "results=%s/" RESULTS_FILE, study->results.folder);
    words_format(settings, "output=%s", study->results.folder);
    words_format(settings, "format=%s", as_json ? "json" : "table");
    int status = script_run("finish", settings);
    present_must(study, status == 0 || fail_measurement(&error, "the report could not be finished"),
                 status == ERROR_INPUT
                     ? &(struct error){ERROR_INPUT, "the report could not be written"}
                     : &error);
    must(folder_commit(&study->folder, &error), &error);
}

void present_close(struct study *study, const struct arguments *arguments)
{
    bool as_json = option_flag(arguments, "json");
    struct words settings = {0};
    if (option_flag(arguments, "verbose"))
        words_add(&settings, "verbose=");
    progress_clear();
    if (study->results.folder)
        present_folder(study, as_json, &settings);
    else if (as_json)
        results_write(&study->results, LAYOUT_INDENTED, stdout);
    else
        exit_unless_zero(script_run_on("finish", &study->results, &settings));
    words_free(&settings);
    study_close(study);
}
