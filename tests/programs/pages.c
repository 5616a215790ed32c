/* Programs whose pages have known owners. Each function named for a row brings in just that. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define ROW __attribute__((noinline)) static
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

static char own_table[8 << 20];
static pthread_barrier_t all_started;

static char *fresh(size_t size, int flags)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

#define WRITER(name)                                      \
    ROW char *name(char *memory, size_t size)             \
    {                                                     \
        memset(memory, 1, size);                          \
        __asm__ volatile("" : "+r"(memory) : : "memory"); \
        return memory;                                    \
    }
WRITER(load)
WRITER(scribble)
WRITER(refill)
WRITER(update)

ROW void look(const volatile char *memory, size_t size)
{
    for (size_t at = 0; at < size; at += 4096)
        (void)memory[at];
}

ROW void populate(size_t size)
{
    if (mmap(NULL, size, PROT_READ | PROT_WRITE, PRIVATE | MAP_POPULATE, -1, 0) == MAP_FAILED)
        abort();
}

ROW void lock(char *memory, size_t size)
{
    if (mlock(memory, size))
        abort();
}

ROW void slurp(char *memory, size_t size)
{
    int fd = open("/dev/zero", O_RDONLY);
    if (read(fd, memory, size) != (ssize_t)size)
        abort();
}

ROW void reserve(size_t size)
{
    if (fallocate(memfd_create("", 0), 0, 0, (off_t)size))
        abort();
}

/* The children all hold what they wrote until the last has written. */
static void in_children(int count, char *memory, size_t size, size_t by_parent)
{
    int ready[2], hold[2];
    char byte = 0;
    if (pipe(ready) || pipe(hold))
        abort();
    for (int i = 0; i < count; i++) {
        if (fork())
            continue;
        close(hold[1]);
        scribble(memory + (size_t)i * size, size);
        _exit(write(ready[1], &byte, 1) != 1 || read(hold[0], &byte, 1));
    }
    for (int i = 0; i < count; i++)
        if (read(ready[0], &byte, 1) != 1)
            abort();
    update(memory + (size_t)count * size, by_parent);
    close(hold[1]);
    while (wait(NULL) > 0)
        continue;
}

static void *in_thread(void *size)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    char *memory = fresh(*(size_t *)size, PRIVATE);
    pthread_barrier_wait(&all_started);
    return scribble(memory, *(size_t *)size);
}

static void in_threads(unsigned count, size_t size)
{
    pthread_t threads[64];
    pthread_barrier_init(&all_started, NULL, count);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, in_thread, &size);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Keeps a quarter of a MiB for each byte of input, and answers with a line. */
static void serve(void)
{
    for (char byte; write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1;)
        scribble(fresh(MIB / 4, PRIVATE), MIB / 4);
}

#define IS(word) (strcmp(argv[1], word) == 0)

int main(int argc, char **argv)
{
    size_t size = argc > 2 ? strtoul(argv[2], NULL, 10) * MIB : 64 * MIB;
    char *memory = load(fresh(size, PRIVATE), size);
    if (IS("children")) {
        in_children(4, memory, 16 * MIB, 0);
    } else if (IS("parent")) {
        in_children(1, memory, 8 * MIB, 16 * MIB);
    } else if (IS("grandchild")) {
        if (!fork())
            in_children(1, refill(fresh(32 * MIB, PRIVATE), 32 * MIB), 16 * MIB, 0);
        wait(NULL);
    } else if (IS("reused")) { /* nothing is copied once the child has gone */
        in_children(1, memory, 0, 0);
        update(memory, size);
        refill(fresh(16 * MIB, PRIVATE), 16 * MIB);
    } else if (IS("given-back")) {
        madvise(memory, 32 * MIB, MADV_DONTNEED);
        munmap(memory + 48 * MIB, 16 * MIB);
        refill(memory, 8 * MIB);
        scribble(fresh(64 * MIB, PRIVATE), 64 * MIB);
    } else if (IS("lazy")) {
        madvise(memory, 32 * MIB, MADV_FREE);
        scribble(fresh(64 * MIB, PRIVATE), 64 * MIB);
    } else if (IS("zeros")) {
        char *zeros = fresh(size, PRIVATE);
        look(zeros, size);
        in_children(1, zeros, 16 * MIB, 0);
    } else if (IS("huge")) {
        char *huge = fresh(34 * MIB, PRIVATE);
        huge += -(size_t)huge % (2 * MIB);
        madvise(huge, 32 * MIB, MADV_HUGEPAGE);
        scribble(huge, 32 * MIB);
    } else if (IS("kernel")) {
        populate(32 * MIB);
        slurp(fresh(16 * MIB, PRIVATE), 16 * MIB);
        lock(fresh(4 * MIB, PRIVATE), 4 * MIB);
        reserve(8 * MIB);
    } else if (IS("moved")) {
        memory =
            mremap(memory, size, 2 * size, MREMAP_MAYMOVE | MREMAP_FIXED, fresh(2 * size, PRIVATE));
        scribble(memory + size, 16 * MIB);
    } else if (IS("shared")) {
        in_children(2, refill(fresh(32 * MIB, MAP_SHARED | MAP_ANONYMOUS), 8 * MIB), 16 * MIB, 0);
    } else if (IS("threads")) {
        in_threads(64, MIB);
    } else if (IS("exec")) {
        scribble(fresh(16 * MIB, PRIVATE), 16 * MIB);
        execl(argv[0], argv[0], "alone", "96", NULL);
    } else if (IS("data")) {
        scribble(own_table, sizeof own_table);
    } else if (IS("serve")) {
        serve();
    }
    return 0;
}
