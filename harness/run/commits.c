#include "run/commits.h"

#include "process/launch.h"

enum {
    COMMITS_MAX = 100000
};

static bool resolve(const char *revision, struct words *commits, struct error *error)
{
    struct path wanted = path_of("%s^{commit}", *revision ? revision : "HEAD");
    if (launch_for_lines(GIT("rev-parse", "--verify", "--end-of-options", wanted.text), commits,
                         error))
        return true;
    error->kind = ERROR_INPUT;
    error_prefix(error, path_of("'%s' is no commit here", revision).text);
    return false;
}

static bool list_range(const char *from, const char *to, bool enters_merges, struct words *commits,
                       struct error *error)
{
    struct words ends = {0};
    bool listed =
        resolve(from, &ends, error) && resolve(to, &ends, error) &&
        (launch_for_lines(GIT("merge-base", ends.list.items[0], ends.list.items[1]), commits,
                          error) ||
         fail_input(error,
                    "%s and %s have no common ancestor here; if the clone is shallow, "
                    "deepen it, or compare the two as A,B",
                    from, to)) &&
        launch_for_lines(GIT("rev-list", "--reverse",
                             enters_merges ? "--topo-order" : "--first-parent",
                             path_of("%s..%s", commits->list.items[0], ends.list.items[1]).text),
                         commits, error);
    words_free(&ends);
    return listed &&
           (commits->list.count > 1 ||
            fail_input(error, "no commit lies between %s and %s", from, to)) &&
           (commits->list.count <= COMMITS_MAX ||
            fail_input(error, "more commits than the limit of %d", COMMITS_MAX));
}

bool commits_list(const char *revisions, bool enters_merges, struct words *commits,
                  struct error *error)
{
    const char *dots = strstr(revisions, "..");
    if (dots)
        return list_range(path_of("%.*s", (int)(dots - revisions), revisions).text,
                          dots + 2 + (dots[2] == '.'), enters_merges, commits, error);
    struct words names = {0};
    bool listed = true;
    words_split_list(&names, revisions);
    array_for_each(char *, name, &names.list)
        listed = listed && (**name || fail_input(error, "'%s' has an empty revision", revisions)) &&
                 resolve(*name, commits, error);
    words_free(&names);
    return listed;
}

bool commits_suspected(const char *bad, const struct words *good, struct words *suspects,
                       struct error *error)
{
    struct words argv = {0}, lines = {0};
    for (const char *const *word = GIT("rev-list", "--bisect-all", bad, "--not"); *word; word++)
        words_add(&argv, *word);
    array_for_each(char *const, commit, &good->list)
        words_add(&argv, *commit);
    bool listed = launch_for_lines(words_argv(&argv), &lines, error);
    array_for_each(char *const, line, &lines.list)
        words_format(suspects, "%.*s", (int)strcspn(*line, " "), *line);
    words_free(&lines);
    words_free(&argv);
    return listed;
}

static struct path describe(const char *commit, const char *format)
{
    struct words lines = {0};
    struct error ignored;
    launch_for_lines(GIT("log", "-1", "--no-show-signature", format, commit), &lines, &ignored);
    struct path text = path_of("%.200s", lines.list.count ? lines.list.items[0] : "");
    words_free(&lines);
    return text;
}

struct path commit_subject(const char *commit)
{
    return describe(commit, "--format=%s");
}

struct path commit_parent(const char *commit)
{
    struct path parents = describe(commit, "--format=%P");
    parents.text[strcspn(parents.text, " ")] = '\0';
    return parents;
}
