#include "run/worktree.h"

#include "base/file.h"
#include "process/launch.h"

#include <stdlib.h>

#define GIT(...) ((const char *[]){"git", __VA_ARGS__, NULL})

enum {
    COMMITS_MAX = 100000
};

static bool resolve(const char *revision, struct words *commits, struct error *error)
{
    struct path wanted = path_of("%s^{commit}", revision);
    if (launch_for_lines(GIT("rev-parse", "--verify", "--end-of-options", wanted.text), commits,
                         error))
        return true;
    error->kind = ERROR_INPUT;
    error_prefix(error, path_of("'%s' is no commit here", revision).text);
    return false;
}

static bool list_range(const char *from, const char *to, struct words *commits, struct error *error)
{
    struct words end = {0};
    bool listed =
        resolve(from, commits, error) && resolve(*to ? to : "HEAD", &end, error) &&
        launch_for_lines(GIT("rev-list", "--reverse", "--first-parent",
                             path_of("%s..%s", commits->list.items[0], end.list.items[0]).text),
                         commits, error);
    words_free(&end);
    return listed &&
           (commits->list.count > 1 ||
            fail_input(error, "no commit lies between %s and %s", from, to)) &&
           (commits->list.count <= COMMITS_MAX ||
            fail_input(error, "more commits than the limit of %d", COMMITS_MAX));
}

bool worktree_list_commits(const char *revisions, struct words *commits, struct error *error)
{
    const char *dots = strstr(revisions, "..");
    if (dots)
        return list_range(path_of("%.*s", (int)(dots - revisions), revisions).text, dots + 2,
                          commits, error);
    struct words names = {0};
    bool listed = true;
    words_split_list(&names, revisions);
    array_for_each(char *, name, &names.list)
        listed = listed && resolve(*name, commits, error);
    words_free(&names);
    return listed;
}

static bool run_in(const char *folder, const char *name, const char *const *argv,
                   struct error *error)
{
    /* A hook would have these set, and they would turn git on the user's own checkout. */
    const char *unset[] = {"GIT_DIR",        "GIT_WORK_TREE",        "GIT_INDEX_FILE",
                           "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", NULL};
    return launch_to_success((struct launch){argv, unset, folder, .input = -1, .output = -1}, name,
                             error);
}

bool worktree_create(struct worktree *worktree, struct error *error)
{
    *worktree = (struct worktree){0};
    struct words lines = {0};
    struct path parent;
    const char *temporary = file_temporary_folder();
    bool made =
        launch_for_lines(GIT("rev-parse", "--show-toplevel", "--show-prefix"), &lines, error) &&
        (lines.list.count == 2 || fail_input(error, "--revisions needs a git checkout")) &&
        temporary_make_folder(&worktree->scratch,
                              realpath(temporary, parent.text) ? parent.text : temporary, error);
    if (made) {
        worktree->root = path_of("%s/%s", worktree->scratch.path, base_name(lines.list.items[0]));
        worktree->folder = path_of("%s/%s", worktree->root.text, lines.list.items[1]);
        made = run_in(NULL, "git clone",
                      GIT("clone", "--quiet", "--shared", "--no-checkout", lines.list.items[0],
                          worktree->root.text),
                      error);
    }
    words_free(&lines);
    return made;
}

void worktree_remove(struct worktree *worktree)
{
    temporary_remove(&worktree->scratch);
}

bool worktree_check_out(const struct worktree *worktree, const char *commit, struct error *error)
{
    const char *root = worktree->root.text;
    return run_in(root, "git checkout", GIT("checkout", "--quiet", "--force", "--detach", commit),
                  error) &&
           run_in(root, "git clean", GIT("clean", "-qxffd"), error) &&
           file_make_folder(worktree->folder.text, error);
}

bool worktree_build(const struct worktree *worktree, const char *command, struct error *error)
{
    return run_in(worktree->folder.text, "--build", (const char *[]){"sh", "-c", command, NULL},
                  error);
}

struct path worktree_subject(const char *commit)
{
    struct words lines = {0};
    struct error ignored;
    launch_for_lines(GIT("log", "-1", "--no-show-signature", "--format=%s", commit), &lines,
                     &ignored);
    struct path subject = path_of("%.200s", lines.list.count ? lines.list.items[0] : "");
    words_free(&lines);
    return subject;
}
