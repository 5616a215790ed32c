#include "cli/traces.h"

#include "base/file.h"
#include "cli/console.h"
#include "measure/launch.h"
#include "workloads/synth.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_kind(const char *path, mode_t kind)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == kind;
}

/* Goes by the first task. A pipe cannot be looked into, and passes. */
static bool may_be_synthetic(const char *path)
{
    struct error ignored;
    struct event event = {0};
    struct reader *reader = trace_is_pipe(path) ? NULL : reader_open(path, ORDER_OF_FILE, &ignored);
    while (reader && event.pid <= 0 && reader_next(reader, &event, &ignored) == STEP_ITEM)
        ;
    reader_close(reader);
    return event.pid <= 0 || event.pid >= SYNTH_FIRST_PID;
}

/* A mistyped path would otherwise only show as samples without symbols. */
static struct path symbol_path(const struct arguments *arguments, const char *option,
                               const char *trace, mode_t kind)
{
    const char *given = option_text(arguments, option, NULL);
    struct path path = given ? path_of("%s", given) : path_of("%s.%s", trace, option);
    errno = kind == S_IFDIR ? ENOTDIR : EINVAL;
    bool is_there = is_kind(path.text, kind) && access(path.text, R_OK) == 0;
    if (given && !is_there)
        die_with(ERROR_INPUT, "--%s %s: %s", option, given,
                 errno == EINVAL ? "not a regular file" : strerror(errno));
    if (!given && is_there && !may_be_synthetic(trace)) {
        warn("ignoring %s, which synth may have left; a real recording needs --%s to use it",
             path.text, option);
        is_there = false;
    }
    return is_there ? path : (struct path){""};
}

struct trace_input trace_input_for(const struct arguments *arguments, const char *path)
{
    return (struct trace_input){
        .path = path_of("%s", path),
        .symfs = symbol_path(arguments, "symfs", path, S_IFDIR),
        .kallsyms = symbol_path(arguments, "kallsyms", path, S_IFREG),
        .no_symbols = option_flag(arguments, "no-symbols"),
    };
}

void trace_share_symbols(const char *trace, const char *copy)
{
    static const char *const kinds[] = {"symfs", "kallsyms"};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        struct path link = path_of("%s.%s", copy, kinds[i]), target, present;
        if (!realpath(path_of("%s.%s", trace, kinds[i]).text, target.text) ||
            !may_be_synthetic(trace) ||
            (realpath(link.text, present.text) && same_text(present.text, target.text)))
            continue;
        if (symlink(target.text, link.text) != 0)
            warn("cannot link %s: %s; read %s with --%s %s", link.text, strerror(errno), copy,
                 kinds[i], target.text);
    }
}

struct symbol_options trace_symbol_options(const struct trace_input *input)
{
    return (struct symbol_options){
        .symfs = *input->symfs.text ? input->symfs.text : NULL,
        .kallsyms = *input->kallsyms.text ? input->kallsyms.text : NULL,
        .disabled = input->no_symbols,
    };
}

bool trace_is_pipe(const char *path)
{
    struct stat status;
    int failure = same_text(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status);
    return !failure && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool trace_unpack(const char *path, int fd)
{
    struct error error;
    struct source *source = source_open(path, &error);
    if (!source || !source_copy(source, fd, &error))
        die_with(error.kind, "%s: %s", path, error.text);
    const char *fault = source_fault(source);
    if (fault)
        warn("%s: %s", path, fault);
    source_close(source);
    return !fault;
}

void trace_make_rereadable(struct trace_input *input)
{
    if (!trace_is_pipe(input->path.text))
        return;
    struct error error;
    int fd = file_open_scratch(&error);
    must(fd >= 0, &error);
    input->is_cut_copy = !trace_unpack(input->path.text, fd);
    input->path = path_of("/proc/%d/fd/%d", (int)getpid(), fd);
}

struct path trace_label(const char *path)
{
    static const char *const endings[] = {"/", ".zst", ".gz", ".data"};
    struct path label = path_of("%s", same_text(path, "-") ? "stdin" : path);
    for (size_t i = 0; i < LENGTH(endings); i++) {
        /* "perf" alone would read like the strategy. */
        const char *name = base_name(label.text);
        if (ends_with(name, endings[i]) && !same_text(name, endings[i]) &&
            !same_text(name, "perf.data"))
            label.text[strlen(label.text) - strlen(endings[i])] = '\0';
    }
    return path_of("%s", base_name(label.text));
}

static void warn_of(uint64_t count, const char *path, const char *what)
{
    if (count)
        warn("%s: %s %s", path, text_count(count).text, what);
}

void warn_about_trace(const char *path, const struct trace_stats *stats, uint64_t forgotten_samples,
                      const struct mismatches *mismatches)
{
    path = same_text(path, "-") ? "standard input" : path;
    for (unsigned i = 0; i < stats->damage.count; i++)
        warn("%s: %s", path, stats->damage.notes[i]);
    if (stats->damage.count)
        warn("%s: the trace is partial; its %s whole records were used", path,
             text_count(stats->records).text);
    warn_of(stats->lost_records, path,
            "records were lost while recording, so forks and mmaps may be missing");
    warn_of(stats->lost_samples, path, "samples were lost while recording");
    warn_of(stats->unknown_records, path, "records of unknown type were skipped");
    warn_of(stats->unclaimed_samples, path, "samples belong to no event and were skipped");
    warn_of(stats->late_records, path,
            "records came out of order and were applied late, as perf does");
    warn_of(forgotten_samples, path,
            "samples came for tasks that lean had forgotten, and may be "
            "misattributed; give the trace as a file, or use --strategy perf");
    if (mismatches && mismatches->count)
        warn("%s: no symbols for %s%s: the build-id here is not the recorded one", path,
             mismatches->example, mismatches->count > 1 ? " and others" : "");
}

void result_set_counts(json_t *result, const struct trace_stats *stats)
{
    result_set(result, "samples", stats->samples);
    result_set(result, "forks", stats->forks);
    result_set(result, "mmaps", stats->mmaps);
    result_set(result, "lost_records", stats->lost_records);
    result_set(result, "lost_samples", stats->lost_samples);
    result_set(result, "unknown_records", stats->unknown_records);
}

struct short_text installed_perf_version(void)
{
    static const char prefix[] = "perf version ";
    char line[128];
    struct short_text version = {""};
    launch_first_line((const char *[]){"perf", "--version", NULL}, line, sizeof line);
    if (starts_with(line, prefix))
        text_format(version.text, sizeof version.text, "%s", line + strlen(prefix));
    return version;
}
