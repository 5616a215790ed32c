/* For overheads.py: "threads" only allocates, and "tree N" keeps N children busy. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ALLOCATIONS = 2000000,
    SLOTS = 1024,
    CHILD_BYTES = 4 << 20,
    CHILD_PASSES = 10000
};

static void *churn(void *unused)
{
    void *volatile blocks[SLOTS] = {0};
    for (size_t i = 0; i < ALLOCATIONS; i++) {
        free(blocks[i % SLOTS]);
        blocks[i % SLOTS] = malloc(16 + i % 251);
    }
    return unused;
}

static void work(int gate)
{
    char byte;
    volatile char *memory = calloc(1, CHILD_BYTES);
    if (!memory || read(gate, &byte, 1) != 0)
        _exit(1);
    for (size_t pass = 0; pass < CHILD_PASSES; pass++)
        for (size_t at = 0; at < CHILD_BYTES; at += 4096 + 64)
            memory[at]++;
    _exit(0);
}

/* The children start together, when the pipe closes. */
static int grow_tree(long children)
{
    int gate[2], status, failures = 0;
    if (pipe(gate) != 0)
        return 1;
    for (long i = 0; i < children; i++) {
        pid_t child = fork();
        failures += child < 0;
        if (child == 0) {
            close(gate[1]);
            work(gate[0]);
        }
    }
    close(gate[1]);
    while (wait(&status) > 0)
        failures += status != 0;
    return failures != 0;
}

int main(int count, char **words)
{
    pthread_t other;
    if (count > 2)
        return grow_tree(strtol(words[2], NULL, 10));
    if (pthread_create(&other, NULL, churn, NULL) != 0)
        return 1;
    churn(NULL);
    return pthread_join(other, NULL);
}
