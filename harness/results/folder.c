#include "results/folder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/output.h"
#include "results/json.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Both list an invocation's files, one per line; the first is renamed to the second at the end. */
#define INCOMPLETE_LIST ".incomplete"
#define COMPLETE_LIST ".files"
#define PREVIOUS "last-complete"

enum {
    WORK_PER_CHECKPOINT = 30
};

static const char *const standard_files[] = {RESULTS_FILE, "report.html", "tables.md", "tables.csv",
                                             "tables.txt"};

static struct path inside(const struct folder *folder, const char *name)
{
    return path_of("%s/%s", folder->path, name);
}

static bool fail_to_write(const struct folder *folder, struct error *error)
{
    return fail_input(error, "cannot write in %s: %s", folder->path, strerror(errno));
}

/* A folder may have come from anywhere, so what it lists must lie within it. */
static void add_name(struct words *names, const char *name)
{
    if (name && *name && *name != '/' && *name != '.' && !strstr(name, "/.") &&
        !ends_with(name, "/"))
        words_add(names, name);
}

static bool read_list(struct words *names, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    for (struct path line; fgets(line.text, sizeof line.text, file);) {
        line.text[strcspn(line.text, "\n")] = '\0';
        add_name(names, line.text);
    }
    fclose(file);
    return true;
}

/* A folder that render or diff filled has no list, so its page and results speak for it. */
static bool has_mark(const char *folder, const char *name, const char *mark)
{
    return file_mentions(path_of("%s/%s", folder, name).text, mark);
}

static bool fail_as_foreign(const char *folder, const char *name, struct error *error)
{
    return fail_input(error,
                      "%s/%s was not written by mapbench, and would be replaced; choose "
                      "another folder with -o",
                      folder, name);
}

static bool exists(const char *folder, const char *name)
{
    struct stat status;
    return lstat(path_of("%s/%s", folder, name).text, &status) == 0;
}

static bool check_files_are_own(const char *folder, struct error *error)
{
    if (exists(folder, INCOMPLETE_LIST))
        return true;
    if (exists(folder, PREVIOUS) && !exists(folder, PREVIOUS "/" COMPLETE_LIST))
        return fail_as_foreign(folder, PREVIOUS, error);
    bool has_own_page =
        has_mark(folder, "report.html", "<title>mapbench ") &&
        has_mark(folder, "report.html", "content=\"default-src 'none'; img-src data:;");
    for (size_t i = 0; i < LENGTH(standard_files); i++) {
        const char *name = standard_files[i];
        bool is_own = same_text(name, RESULTS_FILE) ? has_mark(folder, name, "\"schema\"") &&
                                                          has_mark(folder, name, "\"environment\"")
                                                    : has_own_page || exists(folder, COMPLETE_LIST);
        if (!is_own && file_starts_with(path_of("%s/%s", folder, name).text, ""))
            return fail_as_foreign(folder, name, error);
    }
    return true;
}

int folder_lock(const char *path, struct error *error)
{
    if (!file_make_folder(path, error))
        return -1;
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        error_set(error, ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    else if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        error_set(error, ERROR_INPUT, "another mapbench is writing to %s; choose another with -o",
                  path);
    else if (check_files_are_own(path, error))
        return lock;
    file_close(lock);
    return -1;
}

/* A trace's symbols go with it. */
static bool is_named_in(const char *const *line, const char *name)
{
    const char *base = base_name(name), *ending = strstr(base, ".data");
    if (!ending)
        return false;
    struct path trace = path_of("%.*s.data", (int)(ending - base), base);
    while (*line && !strstr(*line, trace.text))
        line++;
    return *line;
}

static bool set_aside(const struct folder *folder, const char *name, struct error *error)
{
    struct path from = inside(folder, name), to = path_of("%s/" PREVIOUS "/%s", folder->path, name);
    if (access(from.text, F_OK) != 0)
        return true;
    return file_make_folder(path_parent(to.text).text, error) &&
           (rename(from.text, to.text) == 0 || fail_to_write(folder, error));
}

static void remove_previous(const struct folder *folder)
{
    file_remove_tree(inside(folder, PREVIOUS).text);
}

static bool clear(struct folder *folder, const char *const *line, struct error *error)
{
    struct words names = {0};
    struct path incomplete = inside(folder, INCOMPLETE_LIST),
                complete = inside(folder, COMPLETE_LIST);
    /* A list stays empty until the files before it are all set aside. */
    bool was_whole = !read_list(&names, incomplete.text) || !names.list.count;
    if (was_whole && !read_list(&names, complete.text)) {
        for (size_t i = 0; i < LENGTH(standard_files); i++)
            words_add(&names, standard_files[i]);
    }
    /* Even a full disk takes an empty file. */
    folder->list =
        open(incomplete.text, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    bool cleared = folder->list >= 0 || fail_to_write(folder, error);
    array_for_each(char *, name, &names.list) {
        if (!cleared)
            break;
        if (is_named_in(line, *name))
            words_add(&folder->own, *name);
        else if (was_whole)
            cleared = set_aside(folder, *name, error);
        else
            file_remove_tree(inside(folder, *name).text);
    }
    words_free(&names);
    return cleared && set_aside(folder, COMPLETE_LIST, error) &&
           (ftruncate(folder->list, 0) == 0 || fail_to_write(folder, error));
}

bool folder_open(struct folder *folder, const char *path, const char *const *line,
                 struct error *error)
{
    *folder = (struct folder){path, folder_lock(path, error), .list = -1};
    bool opened = folder->lock >= 0 && clear(folder, line, error);
    struct path unused;
    for (size_t i = 0; opened && i < LENGTH(standard_files); i++) {
        words_add(&folder->own, standard_files[i]); /* folder_lock has looked into them */
        opened = folder_claim(folder, standard_files[i], &unused, error);
    }
    return opened;
}

void folder_close(struct folder *folder)
{
    words_free(&folder->own);
    file_close(folder->list);
    file_close(folder->lock);
}

bool folder_claim(struct folder *folder, const char *name, struct path *path, struct error *error)
{
    struct path line = path_of("%s\n", name);
    *path = inside(folder, name);
    if (exists(folder->path, name) && !words_contain(&folder->own, name))
        return fail_as_foreign(folder->path, name, error);
    words_add(&folder->own, name);
    return file_make_folder(path_parent(path->text).text, error) &&
           (file_write_all(folder->list, line.text, strlen(line.text)) ||
            fail_to_write(folder, error));
}

bool folder_save(struct folder *folder, const struct results *results, struct error *error)
{
    struct output output;
    if (!output_open(&output, inside(folder, RESULTS_FILE).text, error))
        return false;
    results_write(results, LAYOUT_LINE_PER_RESULT, output.file);
    return output_commit(&output, error);
}

bool folder_checkpoint(struct folder *folder, const struct results *results, struct error *error)
{
    double started = clock_seconds();
    if (started < folder->next_checkpoint)
        return true;
    struct results so_far = *results;
    so_far.incomplete = "it was interrupted, or is still running";
    double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    bool saved = folder_save(folder, &so_far, error);
    folder->next_checkpoint =
        started + (seconds_on(CLOCK_THREAD_CPUTIME_ID) - before) * WORK_PER_CHECKPOINT;
    return saved;
}

bool folder_commit(struct folder *folder, struct error *error)
{
    if (rename(inside(folder, INCOMPLETE_LIST).text, inside(folder, COMPLETE_LIST).text) != 0)
        return fail_to_write(folder, error);
    remove_previous(folder);
    return true;
}
