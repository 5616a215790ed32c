#include "bench/job.h"

#include "base/file.h"
#include "bench/plugin.h"
#include "process/launch.h"
#include "process/preload.h"
#include "process/resources.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* The worker's words. An empty one stands for none. */
enum word {
    WORD_OUTCOME_FD,
    WORD_TRACE,
    WORD_SYMFS,
    WORD_KALLSYMS,
    WORD_NO_SYMBOLS,
    WORD_PLUGIN,
    WORD_STRATEGY,
    WORD_ALLOCATOR,
    WORD_METHOD,
    WORD_ROWS_KEEP_MAPS,
    WORD_TIMES_CALLS,
    WORD_PEAK_BYTES,
    WORD_DUMP,
    WORD_DUMP_PREFIX,
    WORDS
};

static void describe(struct words *argv, const struct job *job, int outcome_fd)
{
    struct path fd = path_of("%d", outcome_fd), peak = path_of("%" PRIu64, job->peak_bytes);
    const char *words[WORDS] = {
        [WORD_OUTCOME_FD] = fd.text,
        [WORD_TRACE] = job->input->path.text,
        [WORD_SYMFS] = job->input->symfs.text,
        [WORD_KALLSYMS] = job->input->kallsyms.text,
        [WORD_NO_SYMBOLS] = job->input->no_symbols ? "no-symbols" : NULL,
        [WORD_PLUGIN] = job->strategy->plugin,
        [WORD_ROWS_KEEP_MAPS] = job->rows_keep_maps ? "rows-keep-maps" : NULL,
        [WORD_TIMES_CALLS] = job->times_calls ? "times-calls" : NULL,
        [WORD_STRATEGY] = job->strategy->name,
        [WORD_ALLOCATOR] = allocator_locator(job->allocator),
        [WORD_METHOD] = job->method ? job->method->name : NULL,
        [WORD_PEAK_BYTES] = peak.text,
        [WORD_DUMP] = job->dump,
        [WORD_DUMP_PREFIX] = job->dump_prefix,
    };
    words_add(argv, resource_worker().text);
    words_add(argv, WORKER_COMMAND);
    for (enum word word = 0; word < WORDS; word++)
        words_add(argv, words[word] ? words[word] : "");
}

static bool run_worker(const struct job *job, int outcome_fd, struct outcome *outcome,
                       struct error *error)
{
    struct words argv = {0}, settings = {0};
    describe(&argv, job, outcome_fd);
    preload_settings(&settings, job->allocator, job->dump, NULL, NULL);
    struct launch launch = {words_argv(&argv),    words_argv(&settings),   .input = STDIN_FILENO,
                            .output = -1,         .shared_fd = outcome_fd, .steady = true,
                            .in_foreground = true};
    struct path name = path_of("the %s replay under %s", job->strategy->name, job->allocator->name);
    bool ran = launch_to_success(launch, name.text, error) &&
               (file_read_at(outcome_fd, outcome, sizeof *outcome, 0) == sizeof *outcome ||
                fail_measurement(error, "%s gave no figures", name.text));
    words_free(&argv);
    words_free(&settings);
    return ran;
}

static bool execute_in_worker(const struct job *job, struct outcome *outcome, struct error *error)
{
    int fd = file_open_in_memory(error);
    bool ran = fd >= 0 && run_worker(job, fd, outcome, error);
    file_close(fd);
    if (ran && outcome->error.kind)
        *error = outcome->error;
    return ran && !outcome->error.kind;
}

bool (*job_execute)(const struct job *, struct outcome *, struct error *) = execute_in_worker;

bool job_serve(const char *const *words, void (*measure)(const struct job *, struct outcome *))
{
    for (enum word word = 0; word < WORDS; word++)
        if (!words[word])
            return false;
    static struct outcome outcome;
    struct trace_input input = {path_of("%s", words[WORD_TRACE]), path_of("%s", words[WORD_SYMFS]),
                                path_of("%s", words[WORD_KALLSYMS]),
                                .no_symbols = *words[WORD_NO_SYMBOLS]};
    bool has_storage = !*words[WORD_PLUGIN] || plugin_load(words[WORD_PLUGIN], &outcome.error);
    struct job job = {
        .input = &input,
        .strategy = has_storage ? strategy_choose(words[WORD_STRATEGY], &outcome.error) : NULL,
        .rows_keep_maps = *words[WORD_ROWS_KEEP_MAPS],
        .times_calls = *words[WORD_TIMES_CALLS],
        .allocator = allocator_locate(words[WORD_ALLOCATOR]),
        .method = registry_find(&buildid_methods, words[WORD_METHOD]),
        .peak_bytes = strtoull(words[WORD_PEAK_BYTES], NULL, 10),
        .dump = *words[WORD_DUMP] ? words[WORD_DUMP] : NULL,
        .dump_prefix = words[WORD_DUMP_PREFIX],
    };
    if (job.strategy && job.allocator)
        measure(&job, &outcome);
    return job.allocator &&
           file_write_all((int)strtol(words[WORD_OUTCOME_FD], NULL, 10), &outcome, sizeof outcome);
}
