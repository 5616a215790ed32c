#include "trace/parts.h"

#include "base/hash.h"
#include "base/text.h"
#include "trace/format.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

static bool add(struct parts *parts, const char *path, struct error *error)
{
    struct source *source = source_open(path, error);
    if (source)
        *array_push(HEAP_READER, &parts->list) = source;
    return source;
}

/* Adds the member if the folder has it. */
static bool add_member(struct parts *parts, const char *folder, const char *name,
                       struct error *error)
{
    char path[PATH_MAX];
    struct stat status;
    text_format(path, sizeof path, "%s/%s", folder, name);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || add(parts, path, error))
        return true;
    error_prefix(error, name);
    return false;
}

static bool add_directory(struct parts *parts, const char *path, struct error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail_input(error, "cannot open: %s; check its permissions", strerror(errno));
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *number = starts_with(entry->d_name, "data.") ? entry->d_name + 5 : "";
        count += *number && !number[strspn(number, "0123456789")];
    }
    closedir(folder);
    if (count > LIMIT_PARTS)
        return fail_input(error, "more data.N files than the limit of %d", LIMIT_PARTS);

    if (!add_member(parts, path, "data", error))
        return false;
    if (!parts->list.count)
        return fail_input(error, "this folder holds no trace (perf record --threads would have "
                                 "written a file named data); name the perf.data file itself");
    size_t number = 0;
    for (char name[32]; parts->list.count <= count && number < LIMIT_PARTS; number++) {
        text_format(name, sizeof name, "data.%zu", number);
        if (!add_member(parts, path, name, error))
            return false;
    }
    parts->has_gap = number != count;
    return true;
}

bool parts_open(struct parts *parts, const char *path, struct error *error)
{
    struct stat status;
    *parts = (struct parts){
        .is_directory =
            !same_text(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode),
    };
    return parts->is_directory ? add_directory(parts, path, error) : add(parts, path, error);
}

void parts_free(struct parts *parts)
{
    array_for_each(struct source *, source, &parts->list)
        source_close(*source);
    array_free(HEAP_READER, &parts->list);
}

uint64_t parts_hash(const struct parts *parts)
{
    uint64_t hash = source_hash(parts->list.items[0]);
    for (size_t i = 1; i < parts->list.count; i++)
        hash = hash_mix(hash, source_hash(parts->list.items[i]));
    return hash;
}
