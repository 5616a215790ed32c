#include "process/proc.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static struct short_text member_of(pid_t pid, const char *member)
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

/* The kernel makes the whole text in one read. */
static void read_member(pid_t pid, const char *member, char *text, size_t size)
{
    int fd = open(member_of(pid, member).text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    file_close(fd);
}

bool proc_resident(pid_t tid, struct resident *resident)
{
    char status[8192];
    read_member(tid, "status", status, sizeof status);
    *resident = (struct resident){
        .process = (pid_t)field(status, "\nTgid:"),
        .peak_bytes = field(status, "\nVmHWM:") * KIB,
        .anonymous_bytes = field(status, "\nRssAnon:") * KIB,
        .file_bytes = (field(status, "\nRssFile:") + field(status, "\nRssShmem:")) * KIB,
        .user = (uid_t)field(status, "\nUid:"),
        .has_huge_pages = field(status, "\nTHP_enabled:"),
    };
    return resident->peak_bytes != 0;
}

bool proc_proportional(pid_t tid, struct proportional *proportional)
{
    char sums[4096];
    read_member(tid, "smaps_rollup", sums, sizeof sums);
    *proportional =
        (struct proportional){field(sums, "\nPss:") * KIB, field(sums, "\nPss_Anon:") * KIB};
    return proportional->bytes != 0;
}

void proc_children(pid_t pid, struct pids *children)
{
    DIR *threads = opendir(member_of(pid, "task").text);
    char *word = NULL;
    size_t size = 0;
    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        FILE *file =
            fopen(path_of("/proc/%d/task/%s/children", (int)pid, thread->d_name).text, "re");
        while (file && getdelim(&word, &size, ' ', file) > 1)
            *array_push(HEAP_ANALYSIS, &children->list) = (pid_t)strtol(word, NULL, 10);
        if (file)
            fclose(file);
    }
    free(word);
    if (threads)
        closedir(threads);
}

static bool has_socket(pid_t pid, const char *inode)
{
    DIR *descriptors = opendir(member_of(pid, "fd").text);
    struct path wanted = path_of("socket:[%s]", inode);
    bool found = false;
    for (const struct dirent *fd; descriptors && !found && (fd = readdir(descriptors));) {
        char target[64] = "";
        found = readlinkat(dirfd(descriptors), fd->d_name, target, sizeof target - 1) > 0 &&
                same_text(target, wanted.text);
    }
    if (descriptors)
        closedir(descriptors);
    return found;
}

static bool listens_in(pid_t pid, const char *table)
{
    FILE *file = fopen(member_of(pid, table).text, "re");
    bool found = false;
    char line[512], state[4], inode[24];
    while (file && !found && fgets(line, sizeof line, file))
        found = sscanf(line, "%*s %*s %*s %3s %*s %*s %*s %*s %*s %23s", state, inode) == 2 &&
                same_text(state, "0A") && has_socket(pid, inode);
    if (file)
        fclose(file);
    return found;
}

bool proc_listens(pid_t pid)
{
    return listens_in(pid, "net/tcp") || listens_in(pid, "net/tcp6");
}

bool proc_may_have_variable(pid_t pid, const char *name, const char *part)
{
    FILE *file = fopen(member_of(pid, "environ").text, "re");
    if (!file)
        return true;
    char *entry = NULL;
    bool found = false;
    for (size_t size = 0; !found && getdelim(&entry, &size, '\0', file) > 0;)
        found = starts_with(entry, name) && entry[strlen(name)] == '=' && strstr(entry, part);
    free(entry);
    fclose(file);
    return found;
}

uint64_t proc_personality(pid_t pid)
{
    char text[32];
    read_member(pid, "personality", text, sizeof text);
    return strtoull(text, NULL, 16);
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
    ssize_t size = file_read_path(member_of(pid, "auxv").text, entries, sizeof entries);
    for (size_t i = 0; i < (size_t)MAX(size, 0) / sizeof *entries; i++)
        if (entries[i][0] == type)
            return entries[i][1];
    return 0;
}

void proc_program(pid_t pid, char path[PATH_MAX])
{
    ssize_t length = readlink(member_of(pid, "exe").text, path, PATH_MAX - 1);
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
    FILE *file = fopen(member_of(pid, with_memory ? "smaps" : "maps").text, "re");
    if (!file)
        return false;
    struct region region = {0};
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof line, file)) {
        bool is_last = starts_with(line, "VmFlags:");
        if (starts_with(line, "Anonymous:"))
            region.anonymous_bytes = field(line, ":") * KIB;
        else if (starts_with(line, "Rss:"))
            region.resident_bytes = field(line, ":") * KIB;
        else if (is_last)
            text_format(region.flags, sizeof region.flags, "%s", line + strlen("VmFlags:"));
        if (is_last || (parse_region(line, &region) && !with_memory))
            visit(&region, context);
    }
    fclose(file);
    return region.end != 0;
}
