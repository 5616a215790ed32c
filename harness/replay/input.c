#include "replay/input.h"

#include "base/file.h"
#include "base/notice.h"
#include "symbols/kallsyms.h"
#include "trace/unpack.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_kind(const char *path, mode_t kind)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == kind;
}

/* Not above 0 if there is none. A pipe cannot be looked into. */
static int32_t first_pid(const char *path)
{
    struct error ignored;
    struct event event = {0};
    struct reader *reader = trace_is_pipe(path) ? NULL : reader_open(path, ORDER_OF_FILE, &ignored);
    while (reader && event.pid <= 0 && reader_next(reader, &event, &ignored) == STEP_ITEM)
        ;
    reader_close(reader);
    return event.pid;
}

static bool may_be_synthetic(const char *path)
{
    int32_t pid = first_pid(path);
    return pid <= 0 || pid >= FIRST_SYNTHETIC_PID;
}

/* A mistyped path would otherwise only show as samples without symbols. */
static bool find_symbols(struct path *path, const char *trace, const char *option,
                         const char *given, mode_t kind, struct error *error)
{
    *path = given ? path_of("%s", given) : path_of("%s.%s", trace, option);
    errno = kind == S_IFDIR ? ENOTDIR : EINVAL;
    bool is_there = is_kind(path->text, kind) && access(path->text, R_OK) == 0;
    if (given && !is_there)
        return fail_input(error, "--%s %s: %s", option, given,
                          errno == EINVAL ? "not a regular file" : strerror(errno));
    if (!given && is_there && !may_be_synthetic(trace)) {
        warn("ignoring %s, which synth may have left; a real recording needs --%s to use it",
             path->text, option);
        is_there = false;
    }
    if (!is_there)
        *path->text = '\0';
    return true;
}

bool input_find(struct trace_input *input, const char *path, const struct symbol_options *given,
                struct error *error)
{
    *input = (struct trace_input){.path = path_of("%s", path), .no_symbols = given->disabled};
    return find_symbols(&input->symfs, path, "symfs", given->symfs, S_IFDIR, error) &&
           find_symbols(&input->kallsyms, path, "kallsyms", given->kallsyms, S_IFREG, error) &&
           (!given->kallsyms || kallsyms_has_symbols(given->kallsyms) ||
            fail_input(error,
                       "--kallsyms %s has no symbol with an address; it is empty, or was "
                       "copied without root, which shows only zeros",
                       given->kallsyms));
}

struct symbol_options input_symbol_options(const struct trace_input *input)
{
    return (struct symbol_options){
        .symfs = *input->symfs.text ? input->symfs.text : NULL,
        .kallsyms = *input->kallsyms.text ? input->kallsyms.text : NULL,
        .disabled = input->no_symbols,
    };
}

bool input_make_rereadable(struct trace_input *input, struct error *error)
{
    if (!trace_is_pipe(input->path.text))
        return true;
    int fd = file_open_scratch(error);
    if (fd < 0 || !trace_unpack(input->path.text, fd, &input->is_cut_copy, error)) {
        file_close(fd);
        return false;
    }
    input->path = file_path_of_fd(fd);
    return true;
}

bool input_is_synthetic(const char *path)
{
    return !same_text(path, "-") && first_pid(path) >= FIRST_SYNTHETIC_PID;
}

const struct output_kind synthetic_trace = {"a synthetic trace", input_is_synthetic};

void input_share_symbols(const char *trace, const char *copy)
{
    static const char *const kinds[] = {"symfs", "kallsyms"};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        struct path link = path_of("%s.%s", copy, kinds[i]), target;
        bool is_wanted = realpath(path_of("%s.%s", trace, kinds[i]).text, target.text) &&
                         may_be_synthetic(trace);
        if (is_wanted && file_is_same(link.text, target.text))
            continue;
        /* One to another trace's symbols is from an earlier copy of that name. */
        struct path former = {""};
        if (readlink(link.text, former.text, sizeof former.text - 1) > 0 && *former.text == '/' &&
            ends_with(former.text, path_of(".%s", kinds[i]).text))
            unlink(link.text);
        if (is_wanted && symlink(target.text, link.text) != 0)
            warn("cannot link %s: %s; read %s with --%s %s", link.text, strerror(errno), copy,
                 kinds[i], target.text);
    }
}

struct path input_label(const char *path)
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
