#include "cli/scripts.h"

#include "base/file.h"
#include "bench/bench.h"
#include "cli/console.h"
#include "process/launch.h"
#include "process/resources.h"
#include "results/json.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static json_t *names_in(const struct registry *registry)
{
    json_t *names = json_array();
    registry_for_each(void, entry, registry)
        json_array_append_new(names, json_string(entry_name(entry)));
    return names;
}

void catalog_write(FILE *file)
{
    json_t *summaries = json_object();
    registry_for_each(struct strategy, strategy, &strategies)
        json_object_set_new(summaries, strategy->name, json_name(strategy->summary));
    json_t *catalog = json_pack("{s:o, s:o, s:o, s:o, s:o}", "metrics", metrics_as_json(),
                                "strategies", summaries, "allocators", names_in(&allocators),
                                "shapes", names_in(&shapes), "workloads", names_in(&workloads));
    json_dumpf(catalog, file, JSON_COMPACT);
    json_decref(catalog);
}

static void add_catalog(struct words *argv)
{
    char *text;
    size_t size;
    FILE *stream = heap_checked(open_memstream(&text, &size));
    catalog_write(stream);
    fclose(stream);
    words_add(argv, text);
    free(text);
}

/* Never a bare name, which a shell would look for in PATH. */
static struct path command_from_here(void)
{
    struct path path = path_from_here(program_invocation_name);
    return strchr(path.text, '/') ? path : path_of("./%s", path.text);
}

int script_run(const char *command, const struct words *settings)
{
    /* Not the python3 in PATH, which may be one that lacks the system's matplotlib and tomlkit. */
    const char *python = getenv("MAPBENCH_PYTHON");
    struct error error;
    struct path scripts;
    must(resource_find("scripts", &scripts, &error), &error);
    const char *front[] = {
        python && *python ? python : MAPBENCH_PYTHON, "-E", "-B", "-Xutf8", scripts.text, command};
    struct words argv = {0};
    for (size_t i = 0; i < LENGTH(front); i++)
        words_add(&argv, front[i]);
    add_catalog(&argv);
    words_format(&argv, "program=%s",
                 *program_invocation_name == '/' ? command_from_here().text
                                                 : program_invocation_name);
    array_for_each(char *const, setting, &settings->list)
        words_add(&argv, *setting);

    progress_clear();
    int status;
    struct launch launch = {words_argv(&argv),       (const char *[]){"HEAPPROFILE", NULL},
                            .input = STDIN_FILENO,   .output = STDOUT_FILENO,
                            .errors = STDERR_FILENO, .in_foreground = true};
    must(launch_run(&launch, &status, &error), &error);
    words_free(&argv);
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGPIPE || WTERMSIG(status) == SIGINT))
        raise(WTERMSIG(status));
    must(WIFEXITED(status) || launch_check("python3", status, -1, &error), &error);
    return WEXITSTATUS(status);
}

int script_run_on(const char *command, const struct results *results, struct words *settings)
{
    struct error error;
    int fd = file_open_in_memory(&error);
    must(fd >= 0, &error);
    FILE *file = heap_checked(fdopen(fd, "w"));
    results_write(results, LAYOUT_LINE_PER_RESULT, file);
    if (fflush(file) != 0 || ferror(file))
        die_with(ERROR_INPUT, "cannot hand the results to the scripts: %s", strerror(errno));
    words_format(settings, "results=%s", file_path_of_fd(fd).text);
    int status = script_run(command, settings);
    fclose(file);
    return status;
}

bool script_judge_growth(struct result *before, struct result *after, double percent,
                         enum answer *answer, struct error *error)
{
    enum { /* as in bisection.py; lower statuses are failures */
        HAS_GROWN = 4,
        CANNOT_TELL
    };
    struct result *pair[] = {before, after};
    struct results results = {.list = {.items = pair, .count = LENGTH(pair)}, .command = ""};
    struct words settings = {0};
    words_format(&settings, "threshold=%.17g", percent);
    int status = script_run_on("judge", &results, &settings);
    words_free(&settings);
    *answer = status == CANNOT_TELL ? ANSWER_UNASKED : answer_of(status == HAS_GROWN);
    return status == 0 || status == HAS_GROWN || status == CANNOT_TELL ||
           fail_measurement(error, "%s could not be compared with %s", after->name, before->name);
}
