/* Ordinary things that are hard on a profiler. Each way exits 0 only if it went as it does alone.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define APART __attribute__((noinline))

static void *volatile kept;

static APART void hold(size_t mib)
{
    kept = malloc(mib * MIB);
    kept = kept;
}

static int reap(void)
{
    int status, failed = 0;
    while (wait(&status) > 0)
        failed |= status;
    return failed != 0;
}

static int forks_without_handlers(void)
{
    hold(8);
    for (int i = 0; i < 4; i++) {
        if (!(i % 2 ? _Fork() : syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L))) {
            free(kept);
            hold(16);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}

static void *churn(void *unused)
{
    for (;;)
        free(strdup("a block") + (uintptr_t)unused);
    return NULL;
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* The child first meets the probe after its parent has freed what they both had. */
static int late_child_after_threads(void)
{
    pthread_t thread;
    int freed[2];
    char byte;
    if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL) ||
        pipe(freed))
        return 1;
    hold(8);
    if (!_Fork()) {
        if (read(freed[0], &byte, 1) != 1)
            _exit(1);
        free(kept);
        hold(16);
        _exit(0);
    }
    free(kept);
    return write(freed[1], "", 1) != 1 || reap();
}

static int forks_beside_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    for (int i = 0; i < 50; i++) {
        if (!fork()) {
            hold(16);
            _exit(0);
        }
    }
    return reap();
}

static void on_coroutine(void)
{
    hold(16);
}

static int small_stack(void)
{
    static ucontext_t home, away;
    size_t page = (size_t)getpagesize();
    char *guarded = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guarded + page, page, PROT_READ | PROT_WRITE);
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = guarded + page, .ss_size = 4096};
    away.uc_link = &home;
    makecontext(&away, on_coroutine, 0);
    return swapcontext(&home, &away);
}

static void on_signal(int number)
{
    hold(16);
    errno = number;
}

static APART int in_a_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    return raise(SIGUSR1) != 0;
}

static int pending_dlerror(void)
{
    void *missing = dlopen("/no/such/library", RTLD_NOW);
    free(realpath(".", NULL));
    hold(16);
    return missing || !dlerror();
}

static int quiet_wait(void)
{
    if (!fork())
        _exit(usleep(50000));
    hold(16);
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 300) != 0 || reap();
}

static int reloads(void)
{
    for (int i = 0; i < 3000; i++) {
        void *library = dlopen(i % 2 ? "./odd.so" : "./even.so", RTLD_NOW);
        void *(*work)(size_t);
        *(void **)&work = library ? dlsym(library, i % 2 ? "odd" : "even") : NULL;
        if (!work || !work(i % 2 ? 1000 : 3000))
            return 1;
        dlclose(library);
    }
    return 0;
}

/* Four workers each get the parent's table and a job that it then frees. They leave one by one. */
static int jobs_and_a_table(void)
{
    pid_t workers[4];
    hold(32);
    for (int i = 0; i < 4; i++) {
        hold(8);
        if (!(workers[i] = fork()))
            pause();
        free(kept);
    }
    for (int i = 4; i-- > 1;) {
        kill(workers[i], SIGTERM);
        waitpid(workers[i], NULL, 0);
    }
    hold(26);
    return kill(workers[0], SIGTERM) || wait(NULL) < 0;
}

static int locks_memory(void)
{
    char line[256];
    long kib = 0;
    hold(16);
    mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        kib = strncmp(line, "VmSize:", 7) == 0 ? strtol(line + 7, NULL, 10) : kib;
    fclose(status);
    return kib > 256 << 10;
}

int main(int count, char **words)
{
#define WAY(name)   \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        int (*run)(void);
    } ways[] = {WAY(forks_without_handlers),
                WAY(forks_beside_threads),
                WAY(late_child_after_threads),
                WAY(small_stack),
                WAY(in_a_signal),
                WAY(pending_dlerror),
                WAY(quiet_wait),
                WAY(reloads),
                WAY(jobs_and_a_table),
                WAY(locks_memory)};
    for (size_t i = 0; count > 1 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(words[1], ways[i].name) == 0)
            return ways[i].run();
    return 2;
}
