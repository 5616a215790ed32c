#include "process/proc.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

/* How much may count as inherited that is private, to spare a second walk. */
#define SPLIT_ERROR_BYTES (32 * KIB)
#define SPLIT_ERROR_SHARE 200

struct short_text proc_path(pid_t tid, const char *file)
{
    struct short_text path;
    text_format(path.text, sizeof path.text, "/proc/%d/%s", (int)tid, file);
    return path;
}

static uint64_t field(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* The kernel makes the whole text in one read. */
static void read_start(pid_t pid, const char *file, char *text, size_t size)
{
    int fd = open(proc_path(pid, file).text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    file_close(fd);
}

/* It lasts until the next call. A process's groups alone may take up 700 KiB of it. */
static const char *status_of(pid_t tid)
{
    static char text[MIB];
    read_start(tid, "status", text, sizeof text);
    return text;
}

bool proc_resident(pid_t tid, struct resident *resident)
{
    const char *status = status_of(tid);
    *resident = (struct resident){
        .process = (pid_t)field(status, "\nTgid:"),
        .peak_bytes = field(status, "\nVmHWM:") * KIB,
        .anonymous_bytes = field(status, "\nRssAnon:") * KIB,
        .parent = (pid_t)field(status, "\nPPid:"),
        .file_bytes = field(status, "\nRssFile:") * KIB,
        .shared_bytes = field(status, "\nRssShmem:") * KIB,
        .hugetlb_bytes = field(status, "\nHugetlbPages:") * KIB,
        .page_table_bytes = field(status, "\nVmPTE:") * KIB,
        .swap_bytes = field(status, "\nVmSwap:") * KIB,
        .locked_bytes = field(status, "\nVmLck:") * KIB,
        .threads = field(status, "\nThreads:"),
        .user = (uid_t)field(status, "\nUid:"),
        .has_huge_pages = field(status, "\nTHP_enabled:"),
    };
    sscanf(status, "Name:\t%15[^\n]", resident->name);
    return resident->peak_bytes != 0;
}

uint64_t proc_namespace(pid_t tid, const char *kind)
{
    struct stat space;
    return stat(path_of("/proc/%d/ns/%s", (int)tid, kind).text, &space) == 0 ? space.st_ino : 0;
}

uint64_t proc_seccomp_filters(pid_t tid)
{
    return field(status_of(tid), "\nSeccomp_filters:");
}

struct own_pid proc_own_pid(pid_t pid)
{
    struct own_pid own = {pid, proc_namespace(pid, "pid")};
    char *at = strstr(status_of(pid), "\nNSpid:");
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
        own.pid = (pid_t)strtol(at, &at, 10);
    return own;
}

bool proc_walk(pid_t tid, struct walked *walked)
{
    char sums[4096];
    read_start(tid, "smaps_rollup", sums, sizeof sums);
    uint64_t dirty = field(sums, "\nPrivate_Dirty:") * KIB;
    *walked = (struct walked){
        .proportional = {field(sums, "\nPss:") * KIB, field(sums, "\nPss_Anon:") * KIB},
        .anonymous_bytes = field(sums, "\nAnonymous:") * KIB,
        .ram_file_bytes = field(sums, "\nPss_Shmem:") * KIB,
        .lazy_bytes = field(sums, "\nLazyFree:") * KIB,
        .swap_bytes = field(sums, "\nSwapPss:") * KIB,
        .unshared_bytes = dirty + field(sums, "\nPrivate_Clean:") * KIB,
        .shared_clean_bytes = field(sums, "\nShared_Clean:") * KIB,
        .unshared_dirty_bytes = dirty,
        .dirty_bytes = dirty + field(sums, "\nShared_Dirty:") * KIB,
    };
    return walked->proportional.bytes != 0;
}

static void add_private(const struct region *region, void *total)
{
    *(uint64_t *)total += MIN(region->anonymous_bytes, region->unshared_dirty_bytes);
}

/*
 * The sums do not tell anonymous pages from other dirty ones. But of the pages of RAM files, those
 * that no other process has are at most its share, and at least that less the rest.
 */
uint64_t proc_private_anonymous(pid_t tid, const struct walked *walked,
                                const struct resident *resident)
{
    uint64_t total = 0, share = walked->ram_file_bytes;
    uint64_t on_disk =
        subtract_saturating(walked->dirty_bytes, walked->anonymous_bytes + resident->shared_bytes);
    uint64_t unknown = on_disk + MIN(share, subtract_saturating(resident->shared_bytes, share));
    if (unknown <= MAX(SPLIT_ERROR_BYTES, walked->anonymous_bytes / SPLIT_ERROR_SHARE))
        return subtract_saturating(walked->unshared_dirty_bytes, share + on_disk);
    proc_regions(tid, true, add_private, &total);
    return total;
}

/* They are the clean ones among anonymous pages. */
static void add_lazy(const struct region *region, void *context)
{
    struct lazy *lazy = context;
    uint64_t own = MIN(region->lazy_bytes,
                       subtract_saturating(region->resident_bytes,
                                           region->shared_bytes + region->unshared_dirty_bytes));
    uint64_t share =
        subtract_saturating(region->proportional_bytes, region->proportional_dirty_bytes + own);
    lazy->private_bytes += own;
    lazy->shared_bytes += region->lazy_bytes - own;
    lazy->share_bytes += MIN(share, region->lazy_bytes - own);
}

struct lazy proc_lazy(pid_t tid)
{
    struct lazy lazy = {0};
    proc_regions(tid, true, add_lazy, &lazy);
    return lazy;
}

bool proc_tells_anonymous_shares(void)
{
    char sums[4096];
    read_start(getpid(), "smaps_rollup", sums, sizeof sums);
    return strstr(sums, "\nPss_Anon:");
}

bool proc_stat(pid_t tid, struct task_stat *stat)
{
    /* By their numbers in proc(5). */
    enum {
        PARENT = 4,
        FLAGS = 9,
        MINOR_FAULTS,
        MAJOR_FAULTS = 12,
        STARTED = 22,
        CODE_START = 26,
        ENVIRONMENT_END = 51
    };
    char text[2048];
    read_start(tid, "stat", text, sizeof text);
    *stat = (struct task_stat){0};
    char *name = strchr(text, '('), *at = strrchr(text, ')'); /* the name may hold anything */
    if (!name || !at || !at[1] || !at[2])
        return false;
    text_format(stat->name, sizeof stat->name, "%.*s", (int)(at - name - 1), name + 1);
    stat->state = at[2];
    at += strlen(") S");
    uint64_t fields[ENVIRONMENT_END + 1];
    for (size_t i = PARENT; i < LENGTH(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    stat->parent = (pid_t)fields[PARENT];
    stat->flags = fields[FLAGS];
    stat->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
    stat->started = fields[STARTED];
    stat->code_start = fields[CODE_START];
    stat->environment_end = fields[ENVIRONMENT_END];
    return true;
}

uint64_t proc_faults(pid_t pid)
{
    struct task_stat stat;
    proc_stat(pid, &stat);
    return stat.faults;
}

uint64_t proc_cpu_ns(pid_t pid)
{
    /* The kernel's number for that clock. clock_getcpuclockid would make a call of its own. */
    const unsigned scheduler_clock = 2;
    struct timespec used = {0};
    clock_gettime((clockid_t)(~(unsigned)pid << 3 | scheduler_clock), &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

/* stat would add up the times of all threads. */
static char state_in(const char *status)
{
    const char *line = strstr(status, "\nState:\t");
    return *(line ? line + strlen("\nState:\t") : "");
}

char proc_state(pid_t tid)
{
    return state_in(status_of(tid));
}

uint64_t proc_sleeps(pid_t tid, bool must_be_asleep)
{
    const char *status = status_of(tid);
    return must_be_asleep && state_in(status) != 'S' ? 0
                                                     : field(status, "\nvoluntary_ctxt_switches:");
}

bool proc_share_memory(pid_t a, pid_t b)
{
    return syscall(SYS_kcmp, a, b, KCMP_VM, 0, 0) == 0;
}

void proc_title(pid_t tid, char *title, size_t size)
{
    read_start(tid, "cmdline", title, size);
}

static bool has_signal(const char *status, const char *label, int number)
{
    const char *line = strstr(status, label);
    return line && strtoull(line + strlen(label), NULL, 16) >> (number - 1) & 1;
}

bool proc_ignores_signal(pid_t tid, int number)
{
    const char *status = status_of(tid);
    return has_signal(status, "\nSigIgn:", number) ||
           ((number == SIGCHLD || number == SIGCONT || number == SIGWINCH || number == SIGURG) &&
            !has_signal(status, "\nSigCgt:", number));
}

bool proc_was_told_to_end(pid_t pid)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    const char *status = status_of(pid);
    bool was = false;
    for (size_t i = 0; i < LENGTH(endings); i++)
        was |= has_signal(status, "\nShdPnd:", endings[i]);
    return was;
}

static uint64_t effective_id(const char *status, const char *label)
{
    char *at = strstr(status, label);
    if (at)
        strtoull(at + strlen(label), &at, 10);
    return at ? strtoull(at, NULL, 10) : 0;
}

bool proc_has_lost_privilege(pid_t pid)
{
    struct short_text program = proc_path(pid, "exe");
    struct stat file;
    struct statvfs system;
    if (!geteuid() || stat(program.text, &file) != 0)
        return false;
    bool has_capabilities = getxattr(program.text, "security.capability", NULL, 0) > 0;
    /* It would have none alone either on such a mount, or under such a parent as ours. */
    if ((!has_capabilities && !(file.st_mode & (S_ISUID | S_ISGID))) ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        (statvfs(program.text, &system) == 0 && system.f_flag & ST_NOSUID))
        return false;
    const char *status = status_of(pid);
    return (file.st_mode & S_ISUID && effective_id(status, "\nUid:") != file.st_uid) ||
           (file.st_mode & S_ISGID && effective_id(status, "\nGid:") != file.st_gid) ||
           (has_capabilities && strstr(status, "\nCapPrm:\t0000000000000000"));
}

bool proc_is_32_bit(pid_t pid)
{
    char identity[EI_NIDENT] = "";
    read_start(pid, "exe", identity, sizeof identity);
    return identity[EI_CLASS] == ELFCLASS32;
}

struct short_text proc_descriptor_path(pid_t tid, int fd)
{
    struct short_text path = proc_path(tid, "fd");
    text_append(path.text, sizeof path.text, "/%d", fd);
    return path;
}

bool proc_is_stream(pid_t tid, int fd)
{
    char protocol[32] = "";
    getxattr(proc_descriptor_path(tid, fd).text, "system.sockprotoname", protocol,
             sizeof protocol - 1);
    return starts_with(protocol, "TCP") || same_text(protocol, "UNIX-STREAM");
}

void proc_threads(pid_t pid, struct pids *threads)
{
    DIR *folder = opendir(proc_path(pid, "task").text);
    for (const struct dirent *thread; folder && (thread = readdir(folder));)
        if (*thread->d_name != '.')
            *array_push(HEAP_ANALYSIS, &threads->list) = (pid_t)strtol(thread->d_name, NULL, 10);
    if (folder)
        closedir(folder);
}

void proc_children(pid_t pid, struct pids *children)
{
    struct pids threads = {0};
    char *word = NULL;
    size_t size = 0;
    proc_threads(pid, &threads);
    array_for_each(const pid_t, tid, &threads.list) {
        FILE *file = fopen(path_of("/proc/%d/task/%d/children", (int)pid, (int)*tid).text, "re");
        while (file && getdelim(&word, &size, ' ', file) > 1)
            *array_push(HEAP_ANALYSIS, &children->list) = (pid_t)strtol(word, NULL, 10);
        if (file)
            fclose(file);
    }
    free(word);
    array_free(HEAP_ANALYSIS, &threads.list);
}

static bool has_socket(pid_t pid, const char *inode)
{
    DIR *descriptors = opendir(proc_path(pid, "fd").text);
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

static bool listens_in(pid_t pid, const char *table, const char *form, const char *listening)
{
    FILE *file = fopen(proc_path(pid, table).text, "re");
    bool found = false;
    char line[512], state[10], inode[24];
    while (file && !found && fgets(line, sizeof line, file))
        found = sscanf(line, form, state, inode) == 2 && same_text(state, listening) &&
                has_socket(pid, inode);
    if (file)
        fclose(file);
    return found;
}

bool proc_listens(pid_t pid)
{
    static const char tcp[] = "%*s %*s %*s %9s %*s %*s %*s %*s %*s %23s";
    return listens_in(pid, "net/tcp", tcp, "0A") || listens_in(pid, "net/tcp6", tcp, "0A") ||
           listens_in(pid, "net/unix", "%*s %*s %*s %9s %*s %*s %23s", "00010000");
}

bool proc_may_have_variable(pid_t pid, const char *name, const char *part)
{
    FILE *file = fopen(proc_path(pid, "environ").text, "re");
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
    read_start(pid, "personality", text, sizeof text);
    return strtoull(text, NULL, 16);
}

uint64_t proc_oom_kills(void)
{
    char counters[16384];
    ssize_t got = file_read_path("/proc/vmstat", counters, sizeof counters - 1);
    counters[MAX(got, 0)] = '\0';
    return field(counters, "\noom_kill ");
}

uint64_t proc_auxv(pid_t pid, uint64_t type)
{
    unsigned long entries[128][2];
    ssize_t size = file_read_path(proc_path(pid, "auxv").text, entries, sizeof entries);
    for (size_t i = 0; i < (size_t)MAX(size, 0) / sizeof *entries; i++)
        if (entries[i][0] == type)
            return entries[i][1];
    return 0;
}

void proc_program(pid_t pid, char path[PATH_MAX])
{
    ssize_t length = readlink(proc_path(pid, "exe").text, path, PATH_MAX - 1);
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
    region->offset = strtoull(at + strlen(" rwxp"), &at, 16);
    unsigned major = (unsigned)strtoul(at, &at, 16), minor = (unsigned)strtoul(at + 1, &at, 16);
    region->device = makedev(major, minor);
    region->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    text_format(region->name, sizeof region->name, "%.*s", (int)strcspn(at, "\n"), at);
    return true;
}

bool proc_regions(pid_t pid, bool with_memory, region_visitor *visit, void *context)
{
    FILE *file = fopen(proc_path(pid, with_memory ? "smaps" : "maps").text, "re");
    if (!file)
        return false;
    struct region region = {0};
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof line, file)) {
        bool is_last = starts_with(line, "VmFlags:");
        if (starts_with(line, "Anonymous:"))
            region.anonymous_bytes = field(line, ":") * KIB;
        else if (starts_with(line, "Private_Dirty:"))
            region.unshared_dirty_bytes = field(line, ":") * KIB;
        else if (starts_with(line, "Pss_Dirty:"))
            region.proportional_dirty_bytes = field(line, ":") * KIB;
        else if (starts_with(line, "Rss:"))
            region.resident_bytes = field(line, ":") * KIB;
        else if (starts_with(line, "Pss:"))
            region.proportional_bytes = field(line, ":") * KIB;
        else if (starts_with(line, "Shared_Clean:") || starts_with(line, "Shared_Dirty:"))
            region.shared_bytes += field(line, ":") * KIB;
        else if (starts_with(line, "LazyFree:"))
            region.lazy_bytes = field(line, ":") * KIB;
        else if (starts_with(line, "Swap:"))
            region.swap_bytes = field(line, ":") * KIB;
        else if (is_last)
            text_format(region.flags, sizeof region.flags, "%s", line + strlen("VmFlags:"));
        if (is_last || (parse_region(line, &region) && !with_memory))
            visit(&region, context);
    }
    fclose(file);
    return region.end != 0;
}
