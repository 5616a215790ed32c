/* What the programs of twins.py share. A program and its mended twin print the same checksum. */
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
#define READ_WRITE (PROT_READ | PROT_WRITE)

static uint64_t checksum;

/* The same for the same numbers, with no byte of zero. */
static uint64_t noise(uint64_t a, uint64_t b)
{
    uint64_t z = (a + 1) * 0x9e3779b97f4a7c15U + (b + 1) * 0xd6e8feb86659fd93U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return (z ^ z >> 31) | 0x0101010101010101U;
}

static uint64_t below(uint64_t bound, uint64_t a)
{
    return (noise(a, UINT32_MAX) >> 12) % bound;
}

static void *filled(void *block, size_t size, uint64_t seed)
{
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = noise(seed, at);
        memcpy((char *)block + at, &word, size - at < 8 ? size - at : 8);
    }
    return block;
}

static void use(const void *block, size_t size)
{
    for (size_t at = 0; at < size; at += 7)
        checksum = checksum * 31 + ((const unsigned char *)block)[at];
}

static void *mapped(size_t size)
{
    return mmap(NULL, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static SITE void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

/* Memory with nothing to save. */
static SITE void add_ballast(size_t size, size_t each, uint64_t seed)
{
    for (size_t i = 0; i < size / each; i++)
        use(filled(malloc(each), each, seed << 32 | i), each);
}

/* Leaves stale bytes for later blocks to be given. */
static SITE void dirty_the_heap(size_t size, size_t each)
{
    void **last = NULL;
    for (size_t i = 0; i < size / each; i++) {
        void **block = filled(malloc(each), each, i);
        *block = last;
        last = block;
    }
    for (void **next; last; last = next) {
        next = *last;
        free(last);
    }
}

/* Forks the workers, and returns in the parent once all have done their work and are alive. */
static void with_workers(int count, void (*work)(void))
{
    int done[2], stop[2];
    char byte;
    if (pipe(done) || pipe(stop))
        abort();
    for (int i = 0; i < count; i++) {
        if (fork())
            continue;
        close(stop[1]);
        work();
        _exit(write(done[1], &checksum, sizeof checksum) < 0 || read(stop[0], &byte, 1));
    }
    for (int i = 0; i < count; i++)
        if (read(done[0], &checksum, sizeof checksum) != sizeof checksum)
            abort();
    close(stop[1]);
    while (wait(NULL) > 0)
        ;
}
