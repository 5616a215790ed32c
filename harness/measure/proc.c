#include "measure/proc.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

static struct short_text path_of(pid_t pid, const char *member)
{
    struct short_text path;
    text_format(path.text, sizeof path.text, "/proc/%d/%s", (int)pid, member);
    return path;
}

static uint64_t field(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

bool proc_resident(pid_t tid, struct resident *resident)
{
    char status[8192];
    ssize_t size = file_read_path(path_of(tid, "status").text, status, sizeof status - 1);
    status[MAX(size, 0)] = '\0';
    *resident = (struct resident){
        .process = (pid_t)field(status, "\nTgid:"),
        .peak_bytes = field(status, "\nVmHWM:") * KIB,
        .anonymous_bytes = field(status, "\nRssAnon:") * KIB,
        .file_bytes = (field(status, "\nRssFile:") + field(status, "\nRssShmem:")) * KIB,
    };
    return resident->peak_bytes != 0;
}

uint64_t proc_oom_kills(void)
{
    char counters[16384];
    ssize_t size = file_read_path("/proc/vmstat", counters, sizeof counters - 1);
    counters[MAX(size, 0)] = '\0';
    return field(counters, "\noom_kill ");
}

uint64_t proc_auxv(pid_t pid, uint64_t type)
{
    unsigned long entries[128][2];
    ssize_t size = file_read_path(path_of(pid, "auxv").text, entries, sizeof entries);
    for (size_t i = 0; i < (size_t)MAX(size, 0) / sizeof *entries; i++)
        if (entries[i][0] == type)
            return entries[i][1];
    return 0;
}

void proc_program(pid_t pid, char path[PATH_MAX])
{
    ssize_t length = readlink(path_of(pid, "exe").text, path, PATH_MAX - 1);
    path[MAX(length, 0)] = '\0';
}

/* "start-end permissions offset device inode name" */
static bool parse_region(char *line, struct region *region)
{
    char *at;
    uint64_t start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    *region = (struct region){.start = start, .end = strtoull(at + 1, &at, 16)};
    text_format(region->permissions, sizeof region->permissions, "%.4s", at + 1);
    for (int skipped = 0; skipped < 4; skipped++) {
        at += strspn(at, " ");
        at += strcspn(at, " \n");
    }
    at += strspn(at, " ");
    text_format(region->name, sizeof region->name, "%.*s", (int)strcspn(at, "\n"), at);
    return true;
}

bool proc_regions(pid_t pid, bool with_memory, region_visitor *visit, void *context)
{
    FILE *file = fopen(path_of(pid, with_memory ? "smaps" : "maps").text, "re");
    if (!file)
        return false;
    struct region region = {0};
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof line, file)) {
        bool is_amount = with_memory && starts_with(line, "Anonymous:");
        if (is_amount)
            region.anonymous_bytes = field(line, "Anonymous:") * KIB;
        if (is_amount || (parse_region(line, &region) && !with_memory))
            visit(&region, context);
    }
    fclose(file);
    return region.end != 0;
}
