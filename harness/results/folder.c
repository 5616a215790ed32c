#include "results/folder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/output.h"
#include "results/json.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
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

/* Folders of earlier releases have no list, but their results name the dumps. */
static void list_dumps(struct words *names, const char *results_path)
{
    json_t *document = json_load_file(results_path, 0, NULL), *result, *profile;
    size_t i, j;
    json_array_foreach(json_object_get(document, "results"), i, result) {
        json_array_foreach(json_object_get(result, "profiles"), j, profile) {
            const char *dump = json_string_value(json_object_get(profile, "dump"));
            if (!dump || !ends_with(dump, ".heap"))
                continue;
            int stem = (int)(strlen(dump) - strlen(".heap"));
            add_name(names, dump);
            add_name(names, path_of("%.*s.top.txt", stem, dump).text);
            add_name(names, path_of("%.*s.diff.txt", stem, dump).text);
        }
    }
    json_decref(document);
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
        list_dumps(&names, inside(folder, RESULTS_FILE).text);
        for (size_t i = 0; i < LENGTH(standard_files); i++)
            words_add(&names, standard_files[i]);
    }
    /* Even a full disk takes an empty file. */
    folder->list =
        open(incomplete.text, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    bool cleared = folder->list >= 0 || fail_to_write(folder, error);
    array_for_each(char *, name, &names.list) {
        if (!cleared || is_named_in(line, *name))
            continue;
        if (was_whole)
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
    *folder = (struct folder){.path = path, .lock = -1, .list = -1};
    if (!file_make_folder(path, error))
        return false;
    folder->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(folder->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail_input(error, "another mapbench is writing to %s; choose another with -o", path);
    bool opened = clear(folder, line, error);
    struct path unused;
    for (size_t i = 0; opened && i < LENGTH(standard_files); i++)
        opened = folder_claim(folder, standard_files[i], &unused, error);
    return opened;
}

void folder_close(struct folder *folder)
{
    file_close(folder->list);
    file_close(folder->lock);
}

bool folder_claim(struct folder *folder, const char *name, struct path *path, struct error *error)
{
    struct path line = path_of("%s\n", name);
    *path = inside(folder, name);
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
