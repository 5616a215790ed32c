#include "footprint/queues.h"

#include "base/array.h"
#include "base/file.h"
#include "process/proc.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A socket that only lingers has no descriptor. */
#define WANTED_STATES (~(1U << TCP_TIME_WAIT))

enum {
    USUAL_PIPE_PAGES = 16 /* the most that one holds, unless it is resized */
};

struct pipe {
    uint64_t inode;
    pid_t tid;
    const struct descriptor *end;
};

struct socket {
    uint64_t inode;
    bool is_in_our_network;
};

struct holder {
    pid_t pid;
    pid_t live_thread;
    uint64_t run_time; /* when it was searched */
    ARRAY(struct descriptor) queues;
    bool is_in_our_network, is_present;
};

struct queues queues_new(void)
{
    struct stat status = {0};
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) == 0)
        fstat(ends[0], &status);
    file_close(ends[0]);
    file_close(ends[1]);
    return (struct queues){TABLE_OF(HEAP_ANALYSIS, struct holder, live_thread),
                           TABLE_OF(HEAP_ANALYSIS, struct socket, is_in_our_network),
                           TABLE_OF(HEAP_ANALYSIS, struct pipe, tid), status.st_dev,
                           proc_namespace(getpid(), "net")};
}

static void forget(struct queues *queues, struct holder *holder)
{
    array_free(HEAP_ANALYSIS, &holder->queues);
    table_remove(&queues->holders, holder);
}

void queues_free(struct queues *queues)
{
    while (queues->holders.count)
        forget(queues, table_at(&queues->holders, 0));
    table_free(&queues->holders);
    table_free(&queues->sockets);
    table_free(&queues->pipes);
}

struct search {
    const struct queues *queues;
    struct holder *holder;
    descriptor_visitor *visit;
    void *context;
    bool has_sockets;
};

static void sort_descriptor(const struct descriptor *descriptor, void *context)
{
    struct search *search = context;
    search->has_sockets |= S_ISSOCK(descriptor->mode);
    if (S_ISSOCK(descriptor->mode) || descriptor->device == search->queues->pipe_device)
        *array_push(HEAP_ANALYSIS, &search->holder->queues) = *descriptor;
    else
        search->visit(descriptor, search->context);
}

void queues_search(struct queues *queues, pid_t pid, pid_t live_thread, descriptor_visitor *visit,
                   void *context)
{
    struct holder *holder = table_put(&queues->holders, &pid);
    uint64_t run_time = proc_cpu_ns(pid);
    holder->is_present = true;
    if (run_time == holder->run_time && live_thread == holder->live_thread)
        return;
    holder->live_thread = live_thread;
    holder->run_time = run_time;
    holder->queues.count = 0;
    struct search search = {queues, holder, visit, context};
    descriptors_visit(live_thread, sort_descriptor, &search);
    holder->is_in_our_network =
        search.has_sockets && proc_namespace(live_thread, "net") == queues->own_network;
}

/*
 * We open the end that the process has, so the pipe gains no kind of user that it lacked. It is
 * opened through a handle, since by now the number may be another file's.
 */
static uint64_t bytes_in_pipe(pid_t tid, const struct descriptor *pipe)
{
    int mode = descriptor_is_writable(tid, pipe->fd) ? O_WRONLY : O_RDONLY, bytes = 0;
    int handle = descriptor_open_handle(tid, pipe);
    int end = open(proc_descriptor_path(getpid(), handle).text, mode | O_NONBLOCK | O_CLOEXEC);
    ioctl(end, FIONREAD, &bytes);
    file_close(end);
    file_close(handle);
    return round_up((uint64_t)bytes, (uint64_t)getpagesize());
}

/* While we have an end open, its closing by the program takes no effect. So a few are left alone.
 */
static uint64_t bytes_in_pipes(const struct queues *queues, uint64_t negligible_bytes)
{
    uint64_t bytes = 0, most = queues->pipes.count * USUAL_PIPE_PAGES * (uint64_t)getpagesize();
    if (most <= negligible_bytes && !queues->has_resized_pipe)
        return 0;
    for (size_t i = 0; i < queues->pipes.count; i++) {
        const struct pipe *pipe = table_at(&queues->pipes, i);
        bytes += bytes_in_pipe(pipe->tid, pipe->end);
    }
    return bytes;
}

static void add_holder(struct queues *queues, const struct holder *holder)
{
    array_for_each(const struct descriptor, end, &holder->queues) {
        if (S_ISSOCK(end->mode)) {
            struct socket *socket = table_put(&queues->sockets, &end->inode);
            socket->is_in_our_network |= holder->is_in_our_network;
        } else {
            struct pipe *pipe = table_put(&queues->pipes, &end->inode);
            *pipe = (struct pipe){end->inode, holder->live_thread, end};
        }
    }
}

/* Copies an attribute that follows the message's own `head_size` bytes, if it is there. */
static void get_attribute(const struct nlmsghdr *message, size_t head_size, unsigned type, void *to,
                          size_t size)
{
    for (size_t at = NLMSG_SPACE(head_size); at + sizeof(struct rtattr) <= message->nlmsg_len;) {
        const struct rtattr *attribute = (const void *)((const char *)message + at);
        if (attribute->rta_len < sizeof *attribute || at + attribute->rta_len > message->nlmsg_len)
            return;
        if (attribute->rta_type == type)
            memcpy(to, attribute + 1, MIN(size, attribute->rta_len - sizeof *attribute));
        at += RTA_ALIGN(attribute->rta_len);
    }
}

/* Data is charged to its sender until it is read, so the reader adds it only if that is gone. */
static uint64_t bytes_of_unix(const struct nlmsghdr *message, uint64_t *inode)
{
    const struct unix_diag_msg *head = NLMSG_DATA(message);
    uint32_t memory[SK_MEMINFO_VARS] = {0}, peer = 0;
    struct unix_diag_rqlen lengths = {0};
    get_attribute(message, sizeof *head, UNIX_DIAG_MEMINFO, memory, sizeof memory);
    get_attribute(message, sizeof *head, UNIX_DIAG_PEER, &peer, sizeof peer);
    get_attribute(message, sizeof *head, UNIX_DIAG_RQLEN, &lengths, sizeof lengths);
    *inode = head->udiag_ino;
    bool is_deserted = !peer && head->udiag_state == TCP_ESTABLISHED;
    return (uint64_t)memory[SK_MEMINFO_WMEM_ALLOC] + (is_deserted ? lengths.udiag_rqueue : 0);
}

static uint64_t bytes_of_inet(const struct nlmsghdr *message, uint64_t *inode)
{
    const struct inet_diag_msg *head = NLMSG_DATA(message);
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    get_attribute(message, sizeof *head, INET_DIAG_SKMEMINFO, memory, sizeof memory);
    *inode = head->idiag_inode;
    return (uint64_t)memory[SK_MEMINFO_RMEM_ALLOC] +
           (uint64_t)MAX((int32_t)memory[SK_MEMINFO_FWD_ALLOC], 0) +
           MAX(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
}

static const struct family {
    uint8_t number, protocol;
} families[] = {{AF_UNIX},
                {AF_INET, IPPROTO_TCP},
                {AF_INET6, IPPROTO_TCP},
                {AF_INET, IPPROTO_UDP},
                {AF_INET6, IPPROTO_UDP}};

static bool ask_for(int link, const struct family *family)
{
    struct {
        struct nlmsghdr head;
        union {
            struct inet_diag_req_v2 inet;
            struct unix_diag_req local;
        };
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
                 .inet = {family->number, family->protocol, 1 << (INET_DIAG_SKMEMINFO - 1),
                          .idiag_states = WANTED_STATES}};
    if (family->number == AF_UNIX)
        request.local = (struct unix_diag_req){AF_UNIX, .udiag_states = WANTED_STATES,
                                               .udiag_show = UDIAG_SHOW_MEMINFO | UDIAG_SHOW_PEER |
                                                             UDIAG_SHOW_RQLEN};
    return send(link, &request, sizeof request, 0) > 0;
}

/* Strikes off each of our sockets that the kernel lists. False if it will not list them. */
static bool add_family(struct queues *queues, int link, const struct family *family,
                       uint64_t *total)
{
    _Alignas(struct nlmsghdr) char answer[32 * KIB];
    if (!ask_for(link, family))
        return false;
    for (ssize_t got; (got = recv(link, answer, sizeof answer, 0)) > 0;) {
        for (size_t at = 0; at + sizeof(struct nlmsghdr) <= (size_t)got;) {
            const struct nlmsghdr *message = (const void *)(answer + at);
            if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return message->nlmsg_type == NLMSG_DONE && !*(const int *)NLMSG_DATA(message);
            uint64_t inode, bytes = family->number == AF_UNIX ? bytes_of_unix(message, &inode)
                                                              : bytes_of_inet(message, &inode);
            struct socket *socket = table_find(&queues->sockets, &inode);
            if (socket) {
                *total += bytes;
                table_remove(&queues->sockets, socket);
            }
            at += NLMSG_ALIGN(message->nlmsg_len);
        }
    }
    return false;
}

struct queued queues_take(struct queues *queues, uint64_t negligible_bytes)
{
    for (size_t i = queues->holders.count; i-- > 0;) {
        struct holder *holder = table_at(&queues->holders, i);
        if (holder->is_present) {
            holder->is_present = false;
            add_holder(queues, holder);
        } else {
            forget(queues, holder);
        }
    }
    struct queued queued = {bytes_in_pipes(queues, negligible_bytes)};
    int link = queues->sockets.count
                   ? socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)
                   : -1;
    bool has_all_families = true;
    for (size_t i = 0; i < LENGTH(families) && queues->sockets.count; i++)
        has_all_families &= add_family(queues, link, &families[i], &queued.bytes);
    file_close(link);
    /* Any other that is left has been closed, is not yet in use, or is of a rare kind. */
    for (size_t i = 0; i < queues->sockets.count; i++) {
        const struct socket *socket = table_at(&queues->sockets, i);
        queued.unread_sockets += !has_all_families || !socket->is_in_our_network;
    }
    table_clear(&queues->sockets);
    table_clear(&queues->pipes);
    return queued;
}
