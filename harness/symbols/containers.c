#include "symbols/containers.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct path member(int32_t pid, const char *name)
{
    return path_of("/proc/%d/%s", (int)pid, name);
}

static bool sees_other_files(int32_t pid)
{
    return pid > 0 && access(member(pid, "root").text, X_OK) == 0 &&
           !(file_is_same(member(pid, "ns/mnt").text, "/proc/self/ns/mnt") &&
             file_is_same(member(pid, "root").text, "/"));
}

/* The first line that has `part`, or an empty one. */
static struct path line_with(int32_t pid, const char *name, const char *part)
{
    struct path line = {""};
    FILE *file = fopen(member(pid, name).text, "re");
    bool found = false;
    while (file && !found && fgets(line.text, sizeof line.text, file))
        found = strstr(line.text, part);
    if (file)
        fclose(file);
    return found ? line : (struct path){""};
}

struct path container_root(int32_t pid, const char *path)
{
    /* The pid may have gone to a stranger since. */
    return sees_other_files(pid) && *line_with(pid, "maps", path_of("%s\n", path).text).text
               ? member(pid, "root")
               : (struct path){""};
}

struct path container_jit_map(int32_t pid)
{
    struct path ids = line_with(pid, "status", "NStgid:");
    const char *innermost = strrchr(ids.text, '\t');
    long own = innermost ? strtol(innermost, NULL, 10) : pid;
    return own != pid || sees_other_files(pid)
               ? path_of("%s/tmp/perf-%ld.map", member(pid, "root").text, own)
               : (struct path){""};
}
