/* For run_scaling.py: "many KIND N" has N of something, and gives memory back as it goes. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEPT_BYTES = 64 << 10,
    FREED_BYTES = 1 << 20,
    STACK_BYTES = 64 << 10
};

static int gate[2];

static char *fill(size_t bytes, int flags, int fd)
{
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (pages == MAP_FAILED)
        abort();
    return memset(pages, 1, bytes);
}

/* Each of these is a new peak, which has to be read. */
static void spike(void)
{
    munmap(fill(FREED_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1), FREED_BYTES);
}

static void *work(void *unused)
{
    /* Spikes that overlap by chance would make two executions differ. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    fill(KEPT_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    pthread_mutex_lock(&turn);
    spike();
    pthread_mutex_unlock(&turn);
    return read(gate[0], &(char){0}, 1) == 0 ? unused : gate;
}

static void add_process(void)
{
    if (fork() == 0)
        _exit(close(gate[1]) != 0 || work(NULL));
}

static void add_thread(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    if (pthread_create(&thread, &small, work, NULL) != 0)
        abort();
}

static void add_mapping(void)
{
    fill(KEPT_BYTES, MAP_SHARED | MAP_ANONYMOUS, -1);
    spike();
}

static void add_descriptor(void)
{
    if (open("/dev/null", O_RDWR) < 0)
        abort();
    fill(KEPT_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    spike();
}

static void add_ram_file(void)
{
    static const char data[KEPT_BYTES];
    if (write(memfd_create("", 0), data, sizeof data) != sizeof data)
        abort();
    spike();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*add)(void);
    } kinds[] = {{"processes", add_process},
                 {"threads", add_thread},
                 {"mappings", add_mapping},
                 {"descriptors", add_descriptor},
                 {"RAM files", add_ram_file}};
    struct rlimit limit;
    if (count != 3 || pipe(gate) != 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 2;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        for (long left = strtol(words[2], NULL, 10); !strcmp(words[1], kinds[i].name) && left--;)
            kinds[i].add();
    close(gate[1]);
    while (wait(NULL) > 0)
        continue;
    pthread_exit(NULL);
}
