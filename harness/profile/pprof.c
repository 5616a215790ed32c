#include "profile/pprof.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "process/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Upstream gperftools installed its script as plain pprof too, and only that has --version. */
static bool is_perl_script(const char *program)
{
    struct error ignored;
    return launch_to_success(
        (struct launch){(const char *[]){program, "--version", NULL}, .input = -1, .output = -1},
        program, &ignored);
}

struct pprof pprof_find(const char *script)
{
    if (script && launch_finds(script))
        return (struct pprof){script, false};
    if (launch_finds("pprof") && !is_perl_script("pprof"))
        return (struct pprof){"pprof", true};
    return (struct pprof){launch_finds("go") ? "go tool pprof" : NULL, true};
}

/* With our names in front of the dump, the script needs no binary, and can misname nothing. */
static int with_symbols(const struct pprof_job *job, struct error *error)
{
    int fd = file_open_in_memory(error);
    FILE *out = fd < 0 ? NULL : fopen(file_path_of_fd(fd).text, "we"),
         *dump = fopen(job->dump, "re");
    bool copied = out && dump;
    if (copied) {
        fputs("--- symbol\nbinary=program\n", out);
        array_for_each(char *const, line, &job->named->symbols.list) {
            text_write_name(out, *line, "");
            fputc('\n', out);
        }
        fputs("---\n", out);
        if (job->is_sampled)
            fputs("--- heap\n", out);
        for (int c; (c = getc_unlocked(dump)) != EOF;)
            putc_unlocked(c, out);
    }
    copied &= !out || fclose(out) == 0;
    if (dump)
        fclose(dump);
    if (copied)
        return fd;
    error_set(error, ERROR_MEASUREMENT, "cannot hand %s to pprof: %s", job->dump, strerror(errno));
    file_close(fd);
    return -1;
}

static bool run(const struct pprof_job *job, struct words *lines, struct error *error)
{
    struct words argv = {0};
    int fd = job->pprof.reads_proto ? -1 : with_symbols(job, error);
    if (!job->pprof.reads_proto && fd < 0)
        return false;
    words_split_command_line(&argv, job->pprof.command, error);
    words_split_command_line(
        &argv, fd < 0 ? "-top -unit=B -nodefraction=0 -symbolize=none" : "--text --show_bytes",
        error);
    if (fd < 0)
        words_format(&argv, "%s%s", *job->proto == '/' ? "" : "./", job->proto);
    else
        words_add(&argv, file_path_of_fd(fd).text);
    bool ran = launch_for_lines(words_argv(&argv), lines, error);
    words_free(&argv);
    file_close(fd);
    return ran;
}

/* Both print a row for each function, which starts with its own bytes and their share. */
static uint64_t total_of(const struct words *lines)
{
    uint64_t total = 0;
    array_for_each(char *const, line, &lines->list) {
        char *rest;
        uint64_t bytes = strtoull(*line, &rest, 10);
        total += rest != *line && strchr(rest, '%') ? bytes : 0;
    }
    return total;
}

static bool save(const struct pprof_job *job, const struct words *lines, struct error *error)
{
    struct output output;
    if (!output_open(&output, job->top, error))
        return false;
    if (job->is_sampled)
        fputs("Sampled, so these are estimates.\n", output.file);
    array_for_each(char *const, line, &lines->list)
        fprintf(output.file, "%s\n", *line);
    return output_commit(&output, error);
}

bool pprof_write_top(const struct pprof_job *job, struct error *error)
{
    struct words lines = {0};
    uint64_t ours = call_tree_total(&job->named->tree);
    bool written = run(job, &lines, error) && save(job, &lines, error);
    uint64_t theirs = total_of(&lines), rounding = job->is_sampled ? ours / 100 : 0;
    words_free(&lines);
    return written &&
           (MAX(ours, theirs) - MIN(ours, theirs) <= rounding ||
            fail_measurement(error, "%s finds %" PRIu64 " bytes in %s, which holds %" PRIu64,
                             job->pprof.command, theirs, job->proto, ours));
}
