/*
 * What harmless.py's programs are made of. Each scene says what it saw, and would see the same
 * under any timing. Meanwhile its thread is sent signals that the process ignores.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KIB 1024L

static _Thread_local FILE *story;

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void tell(const char *scene, long result)
{
    fprintf(story, "%s %ld %d\n", scene, result, result < 0 ? errno : 0);
}

static void in_thread(void *(*body)(void *), void *argument, pthread_t *thread)
{
    if (pthread_create(thread, NULL, body, argument) != 0)
        abort();
}

static unsigned char *pattern(long bytes)
{
    unsigned char *data = malloc((size_t)bytes);
    for (long i = 0; i < bytes; i++)
        data[i] = (unsigned char)(i % 251);
    return data;
}

struct stream {
    int ends[2];
    long bytes, in_order;
};

static void *drain_slowly(void *context)
{
    struct stream *stream = context;
    unsigned char part[32 * KIB];
    for (ssize_t got; (got = read(stream->ends[0], part, sizeof part)) > 0; usleep(500))
        for (ssize_t i = 0; i < got; i++)
            stream->in_order += part[i] == stream->bytes++ % 251;
    return NULL;
}

/* Way 0 is write, 1 writev, 2 send and 3 sendmsg. */
static void long_write(long way, long kib)
{
    struct stream stream = {0};
    pthread_t reader;
    size_t size = (size_t)(kib * KIB);
    unsigned char *data = pattern(kib * KIB);
    struct iovec parts[] = {
        {data, 100}, {data, 0}, {data + 100, size / 2 - 100}, {data + size / 2, size / 2}};
    if (way < 2 ? pipe(stream.ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, stream.ends))
        abort();
    in_thread(drain_slowly, &stream, &reader);
    int fd = stream.ends[1];
    tell("wrote", way == 0   ? write(fd, data, size)
                  : way == 1 ? writev(fd, parts, 4)
                  : way == 2 ? send(fd, data, size, 0)
                             : sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0));
    shutdown(fd, SHUT_WR);
    close(fd);
    pthread_join(reader, NULL);
    tell("in order", stream.in_order);
    close(stream.ends[0]);
    free(data);
}

static void *fill_slowly(void *context)
{
    const struct stream *stream = context;
    unsigned char *data = pattern(stream->bytes);
    for (long at = 0; at < stream->bytes && write(stream->ends[1], data + at, KIB) > 0; at += KIB)
        usleep(300);
    free(data);
    return NULL;
}

static void read_all(long kib)
{
    struct stream stream = {.bytes = kib * KIB};
    pthread_t writer;
    size_t size = (size_t)stream.bytes;
    unsigned char *data = calloc(1, size), *expected = pattern(stream.bytes);
    socketpair(AF_UNIX, SOCK_STREAM, 0, stream.ends);
    in_thread(fill_slowly, &stream, &writer);
    tell("received", recv(stream.ends[0], data, size, MSG_WAITALL));
    tell("as sent", memcmp(data, expected, size) == 0);
    pthread_join(writer, NULL);
    close(stream.ends[0]), close(stream.ends[1]);
    free(data), free(expected);
}

static void read_endless(long way, long kib)
{
    size_t size = (size_t)(kib * KIB);
    void *data = malloc(size);
    int fd = open("/dev/zero", O_RDONLY);
    tell("read", way ? getrandom(data, size, 0) : read(fd, data, size));
    close(fd);
    free(data);
}

static void time_out(long way, long ms)
{
    int poller = epoll_create1(0);
    sigset_t none;
    sigemptyset(&none);
    double before = now_ms();
    tell("waited", way ? sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = ms * 1000000})
                       : epoll_wait(poller, &(struct epoll_event){0}, 1, (int)ms));
    tell("long enough", now_ms() >= before + (double)ms);
    close(poller);
}

static void on_signal(int number)
{
    (void)number;
}

static void *interrupt_soon(void *thread)
{
    usleep(10000);
    pthread_kill(*(pthread_t *)thread, SIGUSR1);
    return NULL;
}

/* SIGUSR1 is blocked but for the wait. */
static void be_interrupted(void)
{
    int poller = epoll_create1(0);
    pthread_t self = pthread_self(), other;
    sigset_t none;
    sigemptyset(&none);
    in_thread(interrupt_soon, &self, &other);
    tell("interrupted", epoll_pwait(poller, &(struct epoll_event){0}, 1, -1, &none));
    pthread_join(other, NULL);
    close(poller);
}

static void spike(long kib)
{
    size_t size = (size_t)(kib * KIB);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tell("unmapped", munmap(memset(pages, 1, size), size));
}

static void tell_change(pid_t child, int options)
{
    int status = 0;
    tell("child", waitpid(child, &status, options) == child ? status : -1);
}

/* A child must not keep another thread's pipe from closing. */
static pid_t fork_bare(void)
{
    pid_t child = fork();
    if (!child)
        close_range(STDERR_FILENO + 1, ~0U, 0);
    return child;
}

static void run_child(long execs, long status)
{
    pid_t child = fork_bare();
    if (!child && execs)
        execlp("true", "true", NULL);
    if (!child)
        _exit((int)status);
    tell_change(child, 0);
}

static void control_job(void)
{
    pid_t child = fork_bare();
    while (!child)
        pause();
    kill(child, SIGSTOP);
    tell_change(child, WUNTRACED);
    kill(child, SIGCONT);
    tell_change(child, WCONTINUED);
    kill(child, SIGTERM);
    tell_change(child, 0);
}

/* One thread's scenes. */
struct lane {
    void (*play)(void);
    long noise_microseconds;
    pthread_t thread;
    atomic_int is_over;
    char *text;
};

static void *make_noise(void *context)
{
    struct lane *lane = context;
    for (int i = 0; !lane->is_over; i++) {
        pthread_kill(lane->thread, i % 2 ? SIGWINCH : SIGUSR2);
        usleep((unsigned)lane->noise_microseconds);
    }
    return NULL;
}

static void *play_lane(void *context)
{
    struct lane *lane = context;
    pthread_t noise;
    size_t size;
    story = open_memstream(&lane->text, &size);
    lane->thread = pthread_self();
    in_thread(make_noise, lane, &noise);
    lane->play();
    lane->is_over = 1;
    pthread_join(noise, NULL);
    fclose(story);
    return NULL;
}

/* Plays them at once, and adds their stories to the file. */
static int play(struct lane *lanes, size_t count, const char *path)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGUSR1);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, SIG_IGN);
    pthread_t threads[count];
    for (size_t i = 0; i < count; i++)
        in_thread(play_lane, &lanes[i], &threads[i]);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    FILE *file = fopen(path, "a");
    for (size_t i = 0; i < count; i++)
        fprintf(file, "lane %zu\n%s", i, lanes[i].text);
    return fclose(file);
}
