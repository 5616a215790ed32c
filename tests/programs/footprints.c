/* footprints CASE: programs whose footprint is known. With no CASE it lists them, with their MiB.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static void *checked(void *start)
{
    if (start == MAP_FAILED)
        abort();
    return start;
}

static char *map(size_t mib, int flags, int fd)
{
    char *start = checked(mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE, flags, fd, 0));
    madvise(start, mib * MIB, MADV_NOHUGEPAGE);
    return start;
}

static char *touch(char *start, size_t mib)
{
    for (size_t at = 0; at < mib * MIB; at += 4096)
        ((volatile char *)start)[at]++;
    return start;
}

static char *fill(size_t mib)
{
    return touch(map(mib, MAP_PRIVATE | MAP_ANONYMOUS, -1), mib);
}

static void write_to(int fd, size_t mib)
{
    static char block[1 << 16];
    for (size_t left = mib * MIB; left; left -= sizeof block)
        if (write(fd, block, sizeof block) != sizeof block)
            abort();
}

static char *region;

/* They all do their work, and then meet. */
static void with_children(unsigned count, void (*work)(unsigned number))
{
    pthread_barrier_t *barrier = (void *)map(1, MAP_SHARED | MAP_ANONYMOUS, -1);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(barrier, &shared, count);
    for (unsigned number = 0; number < count; number++) {
        if (!fork()) {
            work(number);
            pthread_barrier_wait(barrier);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        ;
}

static void brief(void)
{
    fill(32);
    munmap(fill(4), 4 * MIB);
}

static void advised(void)
{
    madvise(fill(48), 48 * MIB, MADV_DONTNEED);
    fill(16);
}

static void lazily_freed(void)
{
    madvise(fill(48), 48 * MIB, MADV_FREE);
    fill(16);
}

static void page_by_page(void)
{
    char *start = fill(16);
    for (size_t at = 0; at < 16 * MIB; at += 4096)
        munmap(start + at, 4096);
}

static void broken_off(void)
{
    touch(sbrk(48 * MIB), 48);
    sbrk(-(intptr_t)(48 * MIB));
}

static void remapped(void)
{
    checked(mremap(fill(48), 48 * MIB, MIB, 0));
}

static void mapped_over(void)
{
    checked(mmap(fill(48), 48 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

static void execs(void)
{
    fill(48);
    execlp("true", "true", NULL);
}

static void fill_own(unsigned number)
{
    (void)number;
    fill(16);
}

static void barrier(void)
{
    with_children(4, fill_own);
}

static void write_own_part(unsigned number)
{
    touch(region + number * 8 * MIB, 8);
}

static void copies(void)
{
    region = fill(32);
    with_children(4, write_own_part);
}

static void *brief_thread(void *unused)
{
    munmap(fill(48), 48 * MIB);
    return unused;
}

static void threaded(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, brief_thread, NULL);
    pthread_join(thread, NULL);
}

// NOLINTBEGIN(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork): that is the case
static void vforks(void)
{
    fill(48);
    if (!vfork()) {
        usleep(30000);
        _exit(0);
    }
}
// NOLINTEND(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)

/* No two of its pages are ever in page tables at the same time. */
static void shared_in_turn(void)
{
    region = map(64, MAP_SHARED | MAP_ANONYMOUS, -1);
    for (unsigned number = 0; number < 6; number++) {
        if (!fork()) {
            write_own_part(number);
            _exit(0);
        }
        wait(NULL);
    }
    munmap(region, 64 * MIB);
}

static void read_all(unsigned number)
{
    (void)number;
    touch(region, 48);
}

static void shared_by_all(void)
{
    region = map(48, MAP_SHARED | MAP_ANONYMOUS, -1);
    with_children(3, read_all);
}

static void punched(void)
{
    madvise(touch(map(48, MAP_SHARED | MAP_ANONYMOUS, -1), 48), 48 * MIB, MADV_REMOVE);
    fill(32);
}

static void system_v(void)
{
    int id = shmget(IPC_PRIVATE, 64 * MIB, 0600);
    char *start = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    shmdt(touch(start, 48));
    fill(32);
}

static void memfd_closed(void)
{
    int fd = memfd_create("spool", 0);
    write_to(fd, 48);
    close(fd);
    fill(32);
}

static void memfd_mapped_too(void)
{
    int fd = memfd_create("spool", 0);
    write_to(fd, 48);
    touch(map(48, MAP_SHARED, fd), 24);
}

static void tmpfs_truncated(void)
{
    int fd = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    write_to(fd, 32);
    munmap(fill(16), 16 * MIB);
    if (ftruncate(fd, 0) == 0)
        fill(32);
}

/* Where the system has none to give, ordinary pages make the same sum. */
static void huge_pages(void)
{
    char *start = aligned_alloc(2 * MIB, 48 * MIB);
    madvise(start, 48 * MIB, MADV_HUGEPAGE);
    free(touch(start, 48));
}

static void nothing(unsigned number)
{
    (void)number;
}

/* Each of these pages has a page table to itself, and every child a copy of that. */
static void page_tables(void)
{
    char *start = map(400, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    for (size_t at = 0; at < 400 * MIB; at += 2 * MIB)
        start[at] = 1;
    with_children(200, nothing);
}

static void idle_children(void)
{
    with_children(200, nothing);
}

/* The caller has put a file of 64 MiB on a disk there. */
static void clean_file(void)
{
    const volatile char *start =
        checked(mmap(NULL, 64 * MIB, PROT_READ, MAP_PRIVATE, open("large", O_RDONLY), 0));
    for (size_t at = 0; at < 64 * MIB; at += 4096)
        (void)start[at];
    fill(8);
}

#define CASE(name, mib)  \
    {                    \
#name, name, mib \
    }

static const struct {
    const char *name;
    void (*run)(void);
    double mib; /* beyond that of idle_children, for page_tables */
} cases[] = {CASE(brief, 36),           CASE(advised, 48),
             CASE(lazily_freed, 48),    CASE(page_by_page, 16),
             CASE(broken_off, 48),      CASE(remapped, 48),
             CASE(mapped_over, 48),     CASE(execs, 48),
             CASE(barrier, 64),         CASE(copies, 64),
             CASE(threaded, 48),        CASE(vforks, 48),
             CASE(shared_in_turn, 48),  CASE(shared_by_all, 48),
             CASE(punched, 48),         CASE(system_v, 48),
             CASE(memfd_closed, 48),    CASE(memfd_mapped_too, 48),
             CASE(tmpfs_truncated, 48), CASE(huge_pages, 48),
             CASE(clean_file, 8),       CASE(page_tables, (201 + 1) * 200 / 256.0),
             CASE(idle_children, 0)};

int main(int count, char **words)
{
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (count < 2)
            printf("%s %g\n", cases[i].name, cases[i].mib);
        else if (strcmp(words[1], cases[i].name) == 0)
            cases[i].run();
    }
    return 0;
}
