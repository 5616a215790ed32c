#include "watch/redo.h"

#include "process/proc.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define TRANSFER_BYTES_MAX 0x7ffff000 /* the kernel's MAX_RW_COUNT */

/* The calls that signal(7) lists as never restarted, and that may have a timeout. */
static const struct timed_wait {
    uint64_t number;
    size_t argument;
    bool is_in_milliseconds; /* and not the address of a timespec */
    int64_t result;
} timed_waits[] = {
#ifdef __x86_64__
    {SYS_epoll_wait, 3, true, 0},
#endif
    {SYS_epoll_pwait, 3, true, 0},       {SYS_epoll_pwait2, 3, false, 0},
    {SYS_io_getevents, 4, false, 0},     {SYS_rt_sigtimedwait, 2, false, -EAGAIN},
    {SYS_semtimedop, 3, false, -EAGAIN},
};

static bool peek(pid_t tid, uint64_t address, void *into, size_t size)
{
    struct iovec remote = {(void *)(uintptr_t)address, size}; /* NOLINT(*-no-int-to-ptr) */
    return process_vm_readv(tid, &(struct iovec){into, size}, 1, &remote, 1, 0) == (ssize_t)size;
}

bool redo_is_possible(const struct made_call *call)
{
    /* The first has let go of its descriptor. The second only restores another call's result. */
    return call->number != SYS_close && call->number != SYS_rt_sigreturn;
}

struct timeout redo_timeout(const struct made_call *call, pid_t tid)
{
    for (const struct timed_wait *wait = timed_waits; wait < timed_waits + LENGTH(timed_waits);
         wait++) {
        uint64_t argument = call->arguments[wait->argument];
        struct timespec span = {0};
        if (wait->number != call->number)
            continue;
        if (wait->is_in_milliseconds)
            return (struct timeout){(int)argument >= 0, false, (int)argument / 1e3, wait->result};
        bool is_set = argument && peek(tid, argument, &span, sizeof span);
        return (struct timeout){is_set, false, (double)span.tv_sec + (double)span.tv_nsec / 1e9,
                                wait->result};
    }
    /* Any other ends so only on a socket with a timeout, or in io_uring. */
    return (struct timeout){.is_hidden =
                                call->number != SYS_semop && call->number != SYS_fallocate};
}

/* Makes `rest` move the part of a buffer that lies past the first `done` bytes. */
static uint64_t rest_of_buffer(struct made_call *rest, size_t argument, uint64_t done)
{
    uint64_t *buffer = &rest->arguments[argument];
    buffer[0] += done;
    return buffer[1] = subtract_saturating(buffer[1], done);
}

static uint64_t rest_of_vector(struct made_call *rest, pid_t tid, uint64_t address, uint64_t count,
                               uint64_t done)
{
    struct iovec part;
    for (uint64_t i = 0; i < count && peek(tid, address + i * sizeof part, &part, sizeof part);
         i++) {
        rest->arguments[1] = (uintptr_t)part.iov_base;
        rest->arguments[2] = part.iov_len;
        if (done < part.iov_len)
            return rest_of_buffer(rest, 1, done);
        done -= part.iov_len;
    }
    return 0;
}

/* Any other file gives less than was asked only when it has no more. */
static bool is_endless(pid_t tid, int fd)
{
    char name[32] = "";
    return readlink(proc_descriptor_path(tid, fd).text, name, sizeof name - 1) > 0 &&
           (same_text(name, "/dev/zero") || same_text(name, "/dev/urandom") ||
            same_text(name, "/dev/random"));
}

uint64_t redo_rest(const struct made_call *call, pid_t tid, struct made_call *rest)
{
    const uint64_t *arguments = call->arguments, done = (uint64_t)call->result;
    struct msghdr message;
    *rest = *call;
    if (done >= TRANSFER_BYTES_MAX)
        return 0;
    switch (call->number) {
    case SYS_getrandom:
        return rest_of_buffer(rest, 0, done);
    case SYS_write:
    case SYS_sendto:
        return rest_of_buffer(rest, 1, done);
    case SYS_read:
    case SYS_pread64:
        return is_endless(tid, (int)arguments[0]) ? rest_of_buffer(rest, 1, done) : 0;
    case SYS_recvfrom:
        return (arguments[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
                       proc_is_stream(tid, (int)arguments[0])
                   ? rest_of_buffer(rest, 1, done)
                   : 0;
    case SYS_writev:
        rest->number = SYS_write;
        return rest_of_vector(rest, tid, arguments[1], arguments[2], done);
    case SYS_sendmsg:
        *rest = (struct made_call){SYS_sendto, {arguments[0], 0, 0, arguments[2]}, 0};
        return peek(tid, arguments[1], &message, sizeof message)
                   ? rest_of_vector(rest, tid, (uintptr_t)message.msg_iov, message.msg_iovlen, done)
                   : 0;
    default:
        return 0;
    }
}
