/* planted HOW MIB: reaches a heap of that many MiB in the way named, and frees it before exit. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    THREADS = 4,
    STACK_BITS = 14
};

static void *volatile blocks[1 << STACK_BITS];
static size_t size;
static pthread_barrier_t all_hold;

static void *touch(void *block, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 4096)
        ((volatile char *)block)[at] = 1;
    return block;
}

__attribute__((noinline)) static void plant_table(void)
{
    blocks[0] = touch(malloc(size), size);
    free(blocks[0]);
}

static void plant_family(void)
{
    size_t part = size / 8;
    void *aligned = NULL;
    blocks[0] = calloc(part, 1);
    blocks[1] = malloc(10);
    blocks[1] = realloc(blocks[1], part);
    blocks[2] = reallocarray(NULL, part / 4, 4);
    blocks[3] = memalign(64, part);
    blocks[4] = aligned_alloc(4096, part);
    blocks[5] = posix_memalign(&aligned, 256, part) == 0 ? aligned : NULL;
    blocks[6] = valloc(part);
    blocks[7] = malloc(part);
    for (int i = 0; i < 8; i++)
        free(blocks[i]);
}

static void *plant_share(void *unused)
{
    void *volatile mine[1024];
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 1024; i++)
            mine[i] = malloc(size / THREADS / 1024);
        pthread_barrier_wait(&all_hold);
        for (int i = 0; i < 1024; i++)
            free(mine[i]);
    }
    return unused;
}

static void plant_threads(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_hold, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, plant_share, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* The child leaves by _exit, so no exit handler of a profiler runs. */
static void plant_in_child(void)
{
    if (fork() == 0) {
        plant_table();
        _exit(0);
    }
    wait(NULL);
}

/* Children that exit normally dump under the parent's file names. */
static void plant_around_children(void)
{
    int go[2];
    char byte;
    if (pipe(go) == 0 && fork() == 0)
        exit(read(go[0], &byte, 1) != 1);
    plant_table();
    if (write(go[1], "", 1) == 1)
        wait(NULL);
}

static void plant_then_exec(void)
{
    plant_table();
    execl("/bin/true", "true", (char *)NULL);
}

static void plant_mapping(void)
{
    munmap(touch(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size), size);
}

__attribute__((noinline)) static void branch(unsigned path, int depth)
{
    if (depth == STACK_BITS) {
        blocks[path] = malloc(size >> STACK_BITS);
        return;
    }
    branch(2 * path, depth + 1);
    branch(2 * path + 1, depth + 1);
    __asm__ volatile("");
}

static void plant_stacks(void)
{
    branch(0, 0);
}

#ifdef OWN_MALLOC
void *malloc(size_t bytes)
{
    return sbrk((intptr_t)(bytes + 15) & -16);
}

void free(void *block)
{
    (void)block;
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*plant)(void);
    } ways[] = {
        {"table", plant_table},
        {"family", plant_family},
        {"threads", plant_threads},
        {"child", plant_in_child},
        {"children", plant_around_children},
        {"exec", plant_then_exec},
        {"mapping", plant_mapping},
        {"stacks", plant_stacks},
    };
    size = argc > 2 ? (size_t)(strtod(argv[2], NULL) * MIB) : 0;
    for (size_t i = 0; size && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(ways[i].name, argv[1]) == 0) {
            ways[i].plant();
            return puts("done") == EOF;
        }
    }
    /* Taking malloc's address gives a non-PIE a stub that seems to be malloc. */
    void *(*volatile allocate)(size_t) = malloc;
    return allocate != NULL;
}
