/*
 * actor RAM_FOLDER STEP...
 *
 * Plays a generated program. A step is "process:action:slot:amount", and only one is under way at
 * a time. Each process has numbered slots for mappings and for descriptors. A step that makes no
 * sense where it stands does nothing, so any step can be left out when a program is shrunk.
 */
#include "judge.h"

#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define HUGE_PAGE (2 * MIB)
#define WRITABLE (PROT_READ | PROT_WRITE)

enum {
    PROCESSES = 8,
    SLOTS = 8,
    PAGE = 4096,
    STAGE_FD = JUDGE_FD + 1,
    MAIL_FD, /* and the next: descriptors on their way to another process */
    FIRST_SLOT_FD = MAIL_FD + 2,
    FIRST_QUEUE_FD = FIRST_SLOT_FD + SLOTS,
    /* Buffers can only be sampled. A busy host can make one long sleep pass at a stroke. */
    QUEUE_NAPS = 30,
    NAP_MICROSECONDS = 10000
};

struct step {
    unsigned process, slot, amount;
    char action[16];
};

/* In a file on disk, which all the processes map. Process 0 directs the others. */
static struct stage {
    sem_t turns[PROCESSES], done;
    pid_t pids[PROCESSES];
    struct step step;
    int segments[SLOTS];
    char folder[256];
} * stage;

static struct mapping {
    char *start;
    size_t size;
    bool is_segment;
} mappings[SLOTS], *mapping;

static unsigned self, slot, amount;
static int fd; /* the slot's */
static size_t size;
static char filler[1 << 16];
static sigjmp_buf past_the_end;

static void serve(void);

static void unmap(void)
{
    if (mapping->is_segment)
        shmdt(mapping->start);
    else if (mapping->start)
        munmap(mapping->start, mapping->size);
    *mapping = (struct mapping){0};
}

static void on_bus_error(int number)
{
    siglongjmp(past_the_end, number);
}

static void fill(volatile char *start, size_t length)
{
    if (sigsetjmp(past_the_end, true))
        return;
    for (size_t at = 0; at < length; at += PAGE)
        start[at] = 1;
}

static void map_with(int flags, int file)
{
    unmap();
    size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    char *start = mmap(NULL, size, WRITABLE, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (start != MAP_FAILED)
        *mapping = (struct mapping){start, size};
}

static void map_and_fill(int flags)
{
    map_with(flags, -1);
    fill(mapping->start, mapping->size);
}

static void map_private(void)
{
    map_and_fill(MAP_PRIVATE);
}

static void map_shared(void)
{
    map_and_fill(MAP_SHARED);
}

static void map_untouched(void)
{
    map_with(MAP_SHARED, -1);
}

static void map_hugetlb(void)
{
    map_and_fill(MAP_HUGETLB | (slot % 2 ? MAP_SHARED : MAP_PRIVATE));
}

static void map_huge(void)
{
    map_with(MAP_PRIVATE, -1);
    madvise(mapping->start, mapping->size, MADV_HUGEPAGE);
    fill(mapping->start, mapping->size);
}

static void map_file(void)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && ((size_t)status.st_size >= size || !ftruncate(fd, (off_t)size)))
        map_with(MAP_SHARED, fd);
}

static void map_locked(void)
{
    char name[32];
    snprintf(name, sizeof name, "locked-%u", slot);
    int file = open(name, O_RDWR | O_CREAT, 0600);
    unmap();
    if (ftruncate(file, 64 * MIB) != 0)
        err(1, "%s", name);
    *mapping = (struct mapping){mmap(NULL, size, WRITABLE, MAP_SHARED, file, 0), size};
    if (mlock(mapping->start, size) != 0)
        err(1, "mlock");
    close(file);
}

static void unlock(void)
{
    munlock(mapping->start, mapping->size);
}

static void attach_segment(void)
{
    struct shmid_ds status;
    unmap();
    if (shmctl(stage->segments[slot], IPC_STAT, &status) != 0)
        stage->segments[slot] = shmget(IPC_PRIVATE, status.shm_segsz = size, 0600);
    *mapping = (struct mapping){shmat(stage->segments[slot], NULL, 0), status.shm_segsz, true};
    fill(mapping->start, mapping->size / 2);
}

static void remove_segment(void)
{
    shmctl(stage->segments[slot], IPC_RMID, NULL);
    stage->segments[slot] = -1;
}

static void name_mapping(void)
{
    prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, mapping->start, mapping->size, "named");
}

/* The last `size` bytes of the mapping. */
static struct mapping tail(void)
{
    size_t length = size < mapping->size ? size : mapping->size;
    return (struct mapping){length ? mapping->start + mapping->size - length : NULL, length};
}

static void touch(void)
{
    fill(tail().start, tail().size);
}

static void discard(void)
{
    madvise(tail().start, tail().size, MADV_DONTNEED);
}

static void free_lazily(void)
{
    madvise(tail().start, tail().size, MADV_FREE);
}

static void remove_pages(void)
{
    madvise(tail().start, tail().size, MADV_REMOVE);
}

static void page_out(void)
{
    madvise(tail().start, tail().size, MADV_PAGEOUT);
}

static void trim(void)
{
    if (!mapping->is_segment && size < mapping->size && munmap(tail().start, size) == 0)
        mapping->size -= size;
}

static void remap(void)
{
    char *start = mapping->is_segment ? MAP_FAILED
                                      : mremap(mapping->start, mapping->size, size, MREMAP_MAYMOVE);
    if (start != MAP_FAILED)
        *mapping = (struct mapping){start, size};
}

static void keep(int opened)
{
    dup2(opened, fd);
    close(opened);
}

static void append(void)
{
    lseek(fd, 0, SEEK_END);
    for (size_t at = 0; at < size && write(fd, filler, sizeof filler) > 0;)
        at += sizeof filler;
}

static void keep_and_append(int opened)
{
    if (opened < 0)
        err(1, "%s", stage->step.action);
    keep(opened);
    append();
}

struct path {
    char text[300];
};

static struct path path_of(unsigned number)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%u", stage->folder, number % SLOTS);
    return path;
}

static void open_memfd(void)
{
    keep_and_append(memfd_create("actor", 0));
}

static void open_nameless(void)
{
    keep_and_append(open(stage->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600));
}

static void open_named(void)
{
    keep_and_append(open(path_of(slot).text, O_RDWR | O_CREAT | (amount % 2 ? O_TRUNC : 0), 0600));
}

/* Whoever asks this file system anything waits for ever. It takes root. */
static void open_unanswered(void)
{
    char options[64];
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0",
             open("/dev/fuse", O_RDWR));
    if (unshare(CLONE_NEWNS) != 0 || mount("actor", "/tmp", "fuse", 0, options) != 0)
        err(1, "FUSE");
    keep(open("/tmp", O_PATH));
}

static void close_file(void)
{
    close(fd);
}

static void unlink_file(void)
{
    unlink(path_of(slot).text);
}

static void rename_file(void)
{
    rename(path_of(slot).text, path_of(amount).text);
}

static void punch(void)
{
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)size);
}

static void resize(void)
{
    if (ftruncate(fd, (off_t)size) != 0 && truncate(path_of(slot).text, (off_t)size) != 0)
        return;
}

static void pass(bool is_sending)
{
    union {
        struct cmsghdr head;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){filler, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int passed = fd;
    memcpy(CMSG_DATA(&control.head), &passed, sizeof passed);
    if (is_sending) {
        sendmsg(MAIL_FD, &message, MSG_DONTWAIT);
    } else if (recvmsg(MAIL_FD + 1, &message, MSG_DONTWAIT) == 1) {
        memcpy(&passed, CMSG_DATA(&control.head), sizeof passed);
        keep(passed);
    }
}

static void send_file(void)
{
    pass(true);
    close_file();
}

static void receive_file(void)
{
    pass(false);
}

static void fill_queues(int (*make)(int ends[2]))
{
    for (size_t queued = 0; queued < size;) {
        int ends[2];
        if (make(ends) != 0)
            err(1, "%s", stage->step.action);
        for (ssize_t sent; queued < size && (sent = write(ends[1], filler, sizeof filler)) > 0;)
            queued += (size_t)sent;
        for (int i = 0; i < 2; i++) {
            fcntl(ends[i], F_DUPFD, FIRST_QUEUE_FD);
            close(ends[i]);
        }
    }
    for (int i = 0; i < QUEUE_NAPS; i++)
        usleep(NAP_MICROSECONDS);
}

static int make_pipe(int ends[2])
{
    return pipe2(ends, O_NONBLOCK);
}

static int make_unix_pair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
}

static int make_tcp_pair(int ends[2])
{
    struct sockaddr_in place = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t length = sizeof place;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    return bind(listener, address, length) || listen(listener, 1) ||
           getsockname(listener, address, &length) || connect(ends[1], address, length) ||
           (ends[0] = accept(listener, NULL, NULL)) < 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) ||
           close(listener);
}

static void fill_pipes(void)
{
    fill_queues(make_pipe);
}

static void fill_unix(void)
{
    fill_queues(make_unix_pair);
}

static void fill_tcp(void)
{
    fill_queues(make_tcp_pair);
}

static void close_queues(void)
{
    close_range(FIRST_QUEUE_FD, ~0U, 0);
}

static void *idle(void *started)
{
    sem_post(started);
    for (;;)
        pause();
    return NULL;
}

static void start_threads(void)
{
    static sem_t started;
    pthread_attr_t attributes;
    pthread_t thread;
    sem_init(&started, false, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 16);
    for (unsigned i = 0; i < 4 * amount && !pthread_create(&thread, &attributes, idle, &started);
         i++)
        sem_wait(&started);
}

static void fork_process(void)
{
    if (!slot || stage->pids[slot])
        return;
    pid_t pid = fork();
    if (pid) {
        stage->pids[slot] = pid;
        sem_wait(&stage->turns[self]);
        return;
    }
    unsigned parent = self;
    self = slot;
    sem_post(&stage->turns[parent]);
    serve();
}

static void vfork_and_touch(void)
{
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the subject
    if (!pid) {
        map_private(); // NOLINT(clang-analyzer-unix.Vfork)
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    waitpid(pid, NULL, 0);
}

static void exec_again(void)
{
    if (self)
        execl("/proc/self/exe", "actor", NULL);
}

static void leave(void)
{
    if (self)
        _exit(0);
}

static const struct action {
    const char *name;
    void (*play)(void);
} actions[] = {
    {"private", map_private},
    {"shared", map_shared},
    {"untouched", map_untouched},
    {"huge", map_huge},
    {"hugetlb", map_hugetlb},
    {"map", map_file},
    {"lock", map_locked},
    {"unlock", unlock},
    {"sysv", attach_segment},
    {"rmid", remove_segment},
    {"name", name_mapping},
    {"touch", touch},
    {"discard", discard},
    {"free", free_lazily},
    {"remove", remove_pages},
    {"pageout", page_out},
    {"trim", trim},
    {"remap", remap},
    {"unmap", unmap},
    {"memfd", open_memfd},
    {"tmpfile", open_nameless},
    {"open", open_named},
    {"fuse", open_unanswered},
    {"write", append},
    {"close", close_file},
    {"unlink", unlink_file},
    {"rename", rename_file},
    {"punch", punch},
    {"resize", resize},
    {"send", send_file},
    {"receive", receive_file},
    {"pipes", fill_pipes},
    {"unix", fill_unix},
    {"tcp", fill_tcp},
    {"drop", close_queues},
    {"threads", start_threads},
    {"fork", fork_process},
    {"vfork", vfork_and_touch},
    {"exec", exec_again},
    {"exit", leave},
};

static void play(void)
{
    slot = stage->step.slot;
    amount = stage->step.amount;
    size = amount * MIB;
    mapping = &mappings[slot];
    fd = FIRST_SLOT_FD + (int)slot;
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        if (strcmp(actions[i].name, stage->step.action) == 0) {
            actions[i].play();
            return;
        }
    }
    errx(2, "no action is called %s", stage->step.action);
}

static void serve(void)
{
    for (;;) {
        sem_wait(&stage->turns[self]);
        play();
        sem_post(&stage->done);
    }
}

/* An exit is over once the process is a zombie, whoever's child it is. */
static void end(unsigned process)
{
    int handle = (int)syscall(SYS_pidfd_open, stage->pids[process], 0);
    stage->step = (struct step){process, .action = "exit"};
    sem_post(&stage->turns[process]);
    poll(&(struct pollfd){handle, POLLIN}, 1, -1);
    close(handle);
    stage->pids[process] = 0;
}

static void direct(const char *word)
{
    char *rest, byte = 0;
    struct step step = {(unsigned)strtoul(word, &rest, 10) % PROCESSES};
    size_t length = *rest ? strcspn(++rest, ":") : 0;
    if (!length || !rest[length])
        errx(2, "%s is no step", word);
    snprintf(step.action, sizeof step.action, "%.*s", (int)length, rest);
    step.slot = (unsigned)strtoul(rest + length + 1, &rest, 10) % SLOTS;
    step.amount = *rest ? (unsigned)strtoul(rest + 1, NULL, 10) : 0;
    stage->step = step;
    if (!step.process) {
        play();
    } else if (stage->pids[step.process] && strcmp(step.action, "exit") == 0) {
        end(step.process);
    } else if (stage->pids[step.process]) {
        sem_post(&stage->turns[step.process]);
        sem_wait(&stage->done);
    }
    if (write(JUDGE_FD, &byte, 1) == 1 && read(JUDGE_FD, &byte, 1) != 1)
        err(1, "the judge");
}

static void set_stage(const char *folder)
{
    int file = open(".", O_RDWR | O_TMPFILE, 0600), mail[2];
    if (ftruncate(file, sizeof *stage) != 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, mail) != 0)
        err(1, "the stage");
    dup2(file, STAGE_FD);
    dup2(mail[0], MAIL_FD);
    dup2(mail[1], MAIL_FD + 1);
    stage = mmap(NULL, sizeof *stage, WRITABLE, MAP_SHARED, STAGE_FD, 0);
    for (size_t i = 0; i < PROCESSES; i++)
        sem_init(&stage->turns[i], true, 0);
    sem_init(&stage->done, true, 0);
    memset(stage->segments, -1, sizeof stage->segments);
    snprintf(stage->folder, sizeof stage->folder, "%s", folder);
}

int main(int count, char **words)
{
    signal(SIGBUS, on_bus_error);
    if (count == 1) { /* after "exec" */
        stage = mmap(NULL, sizeof *stage, WRITABLE, MAP_SHARED, STAGE_FD, 0);
        self = stage->step.process;
        sem_post(&stage->done);
        serve();
    }
    set_stage(words[1]);
    for (int i = 2; i < count; i++)
        direct(words[i]);
    for (unsigned process = 1; process < PROCESSES; process++) {
        if (stage->pids[process])
            end(process);
    }
    for (slot = 0; slot < SLOTS; slot++) {
        remove_segment();
        unlink_file();
    }
    return 0;
}
