#include "run/worktree.h"

#include "base/file.h"
#include "base/notice.h"
#include "process/launch.h"
#include "run/commits.h"
#include "run/helper.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A hook would have these set, and they would turn git on the user's own checkout. */
#define FORGET_REPOSITORY \
    "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY; "

/*
 * Checks commit $3 of the repository $1 out in $2, and its submodules likewise. A clone of a
 * shallow repository lacks what was fetched into it later, so it is also lent the objects. Reading
 * a commit of a partial clone makes that fetch what it lacks. A build may have left folders
 * that git cannot clean.
 */
static const char check_out_script[] = FORGET_REPOSITORY
    "set -e\n"
    "check_out() (\n"
    "  [ -e \"$2/.git\" ] || git clone --quiet --shared --no-checkout \"$1\" \"$2\"\n"
    "  own=$(git -C \"$1\" rev-parse --path-format=absolute --git-common-dir)\n"
    "  printf '%s/objects\\n' \"$own\" > \"$2/.git/objects/info/alternates\"\n"
    "  [ ! -e \"$own/shallow\" ] || cp \"$own/shallow\" \"$2/.git/\"\n"
    "  if git -C \"$1\" config --get-regexp '^remote\\..*\\.promisor$'; then\n"
    "    git -C \"$1\" diff --shortstat \"$(git -C \"$1\" hash-object -t tree /dev/null)\" \"$3\"\n"
    "  fi\n"
    "  cd \"$2\"\n"
    "  git remote set-url origin \"$(git -C \"$1\" remote get-url origin || echo \"$1\")\" || :\n"
    "  git checkout --quiet --force --detach \"$3\"\n"
    "  git clean -qxffd\n"
    "  git -c core.quotePath=false ls-files --stage | sed -n 's/^160000 //p' |\n"
    "  while read -r commit _ path; do\n"
    "    if [ -e \"$1/$path/.git\" ] && git -C \"$1/$path\" cat-file -e \"$commit\"; then\n"
    "      [ -d \"$path/.git\" ] || rm -rf \"./$path\"\n"
    "      check_out \"$1/$path\" \"$2/$path\" \"$commit\"\n"
    "    elif [ -e \"$1/$path/.git\" ] || [ ! -d \"$1/$path\" ]; then\n"
    "      git submodule --quiet update --init --recursive --force -- \"$path\"\n"
    "    fi\n"
    "  done\n"
    ")\n"
    "[ ! -d \"$2\" ] || find \"$2\" -type d ! -perm -700 -exec chmod u+rwx {} ';'\n"
    "check_out \"$@\"\n";

static void note_uncommitted_changes(void)
{
    struct words changed = {0};
    struct error ignored;
    launch_for_lines(GIT("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"),
                     &changed, &ignored);
    if (changed.list.count)
        note("only commits are measured; the uncommitted changes to %zu file%s are left out",
             changed.list.count, changed.list.count == 1 ? "" : "s");
    words_free(&changed);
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
        worktree->original = path_of("%s", lines.list.items[0]);
        worktree->root = path_of("%s/%s", worktree->scratch.path, base_name(lines.list.items[0]));
        worktree->folder = path_of("%s/%s", worktree->root.text, lines.list.items[1]);
        note_uncommitted_changes();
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
    return helper_run("git checkout",
                      (const char *[]){"sh", "-c", check_out_script, "sh", worktree->original.text,
                                       worktree->root.text, commit, NULL},
                      NULL, 0, error) &&
           file_make_folder(worktree->folder.text, error);
}

bool worktree_build(const struct worktree *worktree, const char *command, struct error *error)
{
    static const char script[] = FORGET_REPOSITORY "exec sh -c \"$1\"";
    return helper_run("--build", (const char *[]){"sh", "-c", script, "sh", command, NULL},
                      worktree->folder.text, 0, error);
}

static bool is_code(const char *path)
{
    static const char *const endings[] = {".py", ".js",  ".mjs", ".rb",  ".pl",
                                          ".sh", ".lua", ".jar", ".php", ".so"};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    for (size_t i = 0; i < LENGTH(endings); i++)
        if (ends_with(path, endings[i]))
            return true;
    return status.st_mode & S_IXUSR;
}

/* Empty unless the path is in the user's checkout, and the revision has a program there. */
static struct path counterpart(const struct worktree *worktree, const char *path)
{
    struct path folder, moved;
    size_t length = strlen(worktree->original.text);
    /* Only the folder is resolved, as the file may be a link that the build makes. */
    if (!realpath(path_parent(path).text, folder.text))
        folder = path_parent(path);
    if (!starts_with(folder.text, worktree->original.text) ||
        (folder.text[length] && folder.text[length] != '/'))
        return path_of("%s", "");
    moved = path_of("%s%s/%s", worktree->root.text, folder.text + length, base_name(path));
    return is_code(moved.text) ? moved : path_of("%s", "");
}

void worktree_add_word(const struct worktree *worktree, struct words *words, const char *word)
{
    struct path moved = counterpart(worktree, word);
    if (*word == '/' && *moved.text) {
        words_add(words, moved.text);
        return;
    }
    /* It may be a line for a shell. */
    char *text;
    size_t size;
    FILE *out = heap_checked(open_memstream(&text, &size));
    for (const char *at = word; *at;) {
        int length = MAX((int)strcspn(at, " \t\n'\";&|()="), 1);
        moved = *at == '/' ? counterpart(worktree, path_of("%.*s", length, at).text)
                           : path_of("%s", "");
        fprintf(out, "%.*s", *moved.text ? PATH_MAX : length, *moved.text ? moved.text : at);
        at += length;
    }
    fclose(out);
    words_add(words, text);
    free(text);
}
