/* Real pipes and sockets, in stopped children that have nothing else. The kernel is the judge. */
#include "unit.h"

#include "base/file.h"
#include "footprint/queues.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((uint64_t)getpagesize())

static const char data[10000];
static struct queues queues;
static pid_t children[16];
static size_t child_count, others_seen;

static int lowest_free_descriptor(void)
{
    int fd = open("/dev/null", O_RDONLY);
    close(fd);
    return fd;
}

static int set_up(void **state)
{
    (void)state;
    heap_restart();
    queues = queues_new();
    others_seen = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    while (child_count) {
        kill(children[--child_count], SIGKILL);
        waitpid(children[child_count], NULL, 0);
    }
    queues_free(&queues);
    assert_int_equal(heap_counts()->live_bytes, 0);
    return 0;
}

/* Its CPU time is final only once it is off its processor, which reading this file waits for. */
static void wait_until_stopped(pid_t pid)
{
    char call[8];
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    while (file_read_path(path_of("/proc/%d/syscall", (int)pid).text, call, sizeof call) > 0 &&
           *call == 'r') {
    }
}

/* Either may be -1. It closes the first if it is continued. */
static pid_t holder_of(int one, int other)
{
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (dup2(one, 0) < 0)
            close(0);
        if (dup2(other, 1) < 0)
            close(1);
        closefrom(2);
        raise(SIGSTOP);
        close(0);
        _exit(raise(SIGSTOP));
    }
    wait_until_stopped(pid);
    return children[child_count++] = pid;
}

static void count_other(const struct descriptor *descriptor, void *count)
{
    (void)descriptor;
    ++*(size_t *)count;
}

static void search(pid_t pid)
{
    queues_search(&queues, pid, pid, count_other, &others_seen);
}

static uint64_t bytes_in(pid_t pid)
{
    search(pid);
    return queues_take(&queues, 0).bytes;
}

static void make_full_pipe(int ends[2])
{
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], data, sizeof data), sizeof data);
}

static void a_pipe_counts_once_in_whole_pages_by_either_end(void **state)
{
    (void)state;
    int ends[2], second[2];
    uint64_t bytes = round_up(sizeof data, PAGE);
    make_full_pipe(ends);
    make_full_pipe(second);
    int lowest = lowest_free_descriptor();
    search(holder_of(ends[0], -1));
    assert_int_equal(bytes_in(holder_of(ends[0], ends[1])), bytes);
    assert_int_equal(bytes_in(holder_of(ends[1], second[0])), 2 * bytes);
    assert_int_equal(bytes_in(holder_of(-1, -1)), 0);
    assert_int_equal(queues.holders.count, 1);
    assert_int_equal(lowest_free_descriptor(), lowest);
    close(ends[0]), close(ends[1]), close(second[0]), close(second[1]);
}

static void pipes_are_left_alone_if_they_cannot_hold_enough_to_matter(void **state)
{
    (void)state;
    int ends[2], second[2];
    make_full_pipe(ends);
    make_full_pipe(second);
    pid_t pid = holder_of(ends[0], second[0]);
    const uint64_t most = 2 * 16 * PAGE;
    search(pid);
    assert_int_not_equal(queues_take(&queues, most - 1).bytes, 0);
    search(pid);
    assert_int_equal(queues_take(&queues, most).bytes, 0);
    queues.has_resized_pipe = true;
    search(pid);
    assert_int_not_equal(queues_take(&queues, most).bytes, 0);
    close(ends[0]), close(ends[1]), close(second[0]), close(second[1]);
}

static void a_process_is_searched_again_only_if_it_has_run_or_lost_its_thread(void **state)
{
    (void)state;
    int ends[2], file = memfd_create("", 0);
    make_full_pipe(ends);
    pid_t pid = holder_of(ends[0], file);
    assert_true(bytes_in(pid) && others_seen == 1);
    assert_true(bytes_in(pid));
    if (file_read_path(path_of("/proc/%d/syscall", (int)pid).text, &(char){0}, 1) > 0)
        assert_int_equal(others_seen, 1);
    queues_search(&queues, pid, holder_of(-1, -1), count_other, &others_seen);
    assert_int_equal(queues_take(&queues, 0).bytes, 0);
    queues_search(&queues, children[1], pid, count_other, &others_seen);
    assert_int_not_equal(queues_take(&queues, 0).bytes, 0);
    assert_true(bytes_in(pid));

    others_seen = 0;
    kill(pid, SIGCONT);
    wait_until_stopped(pid);
    assert_true(!bytes_in(pid) && others_seen == 1);
    close(ends[0]), close(ends[1]), close(file);
}

struct memory {
    uint32_t of[SK_MEMINFO_VARS];
};

static struct memory memory_of(int fd)
{
    struct memory memory = {0};
    assert_int_equal(getsockopt(fd, SOL_SOCKET, SO_MEMINFO, &memory, &(socklen_t){sizeof memory}),
                     0);
    return memory;
}

static void skip_unless_listed(uint8_t family, uint8_t protocol)
{
    struct {
        struct nlmsghdr head;
        uint8_t body[56];
    } message = {{sizeof message, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
                 {family, protocol}};
    int link = socket(AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG), error = -1;
    if (send(link, &message, sizeof message, 0) > 0 && recv(link, &message, sizeof message, 0) > 0)
        memcpy(&error, message.body, sizeof error);
    file_close(link);
    if (error) {
        print_message("the kernel does not list such sockets\n");
        skip();
    }
}

static uint64_t bytes_in_sockets(pid_t pid)
{
    int lowest = lowest_free_descriptor();
    search(pid);
    struct queued queued = queues_take(&queues, 0);
    assert_int_equal(queued.unread_sockets, 0);
    assert_int_equal(lowest_free_descriptor(), lowest);
    return queued.bytes;
}

static void unix_data_is_the_senders_until_that_is_gone(void **state)
{
    (void)state;
    int ends[2];
    skip_unless_listed(AF_UNIX, 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t reader = holder_of(ends[0], -1);
    assert_int_equal(write(ends[1], data, sizeof data), sizeof data);
    assert_int_equal(bytes_in_sockets(reader), 0);
    close(ends[1]);
    assert_int_equal(bytes_in_sockets(reader), sizeof data);
    close(ends[0]);

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(write(ends[0], data, 1), 1);
    assert_int_equal(write(ends[1], data, sizeof data), sizeof data);
    search(holder_of(ends[1], -1));
    assert_int_equal(bytes_in_sockets(holder_of(ends[0], ends[1])),
                     memory_of(ends[0]).of[SK_MEMINFO_WMEM_ALLOC] +
                         memory_of(ends[1]).of[SK_MEMINFO_WMEM_ALLOC]);
    assert_int_equal(others_seen, 0);
    close(ends[0]), close(ends[1]);
}

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
        struct sockaddr_un local;
    };
    socklen_t size;
};

/* To a free port of the loopback device, or to a name that the kernel makes up. */
static int bound(sa_family_t family, int type, struct address *address)
{
    *address = (struct address){.any = {family}, sizeof family};
    if (family == AF_INET)
        *address = (struct address){.four = {family, .sin_addr = {htonl(INADDR_LOOPBACK)}},
                                    sizeof address->four};
    if (family == AF_INET6)
        *address =
            (struct address){.six = {family, .sin6_addr = in6addr_loopback}, sizeof address->six};
    int fd = socket(family, type, 0);
    if (bind(fd, &address->any, address->size) != 0) {
        print_message("there is no such loopback address\n");
        skip();
    }
    address->size = sizeof address->local;
    assert_int_equal(getsockname(fd, &address->any, &address->size), 0);
    return fd;
}

static int connected(int type, const struct address *address)
{
    int fd = socket(address->any.sa_family, type, 0);
    if (connect(fd, &address->any, address->size) != 0) {
        assert_int_equal(errno, ENETUNREACH);
        print_message("the loopback device is down\n");
        skip();
    }
    return fd;
}

static void connections_that_wait_at_a_listener_are_no_bytes(void **state)
{
    (void)state;
    struct address address;
    skip_unless_listed(AF_UNIX, 0);
    int listener = bound(AF_UNIX, SOCK_STREAM, &address);
    assert_int_equal(listen(listener, 1), 0);
    int client = connected(SOCK_STREAM, &address);
    assert_int_equal(bytes_in_sockets(holder_of(listener, -1)), 0);
    close(listener), close(client);
}

static uint64_t charge_of(int fd, size_t part)
{
    struct memory memory = memory_of(fd);
    return (uint64_t)memory.of[part] + memory.of[SK_MEMINFO_FWD_ALLOC];
}

/* The kernel may still be moving data, so it is asked until it says the same before and after. */
static void assert_charged(int fd, size_t part)
{
    pid_t pid = holder_of(fd, -1);
    uint64_t charged, counted;
    int tries = 1000;
    do {
        charged = charge_of(fd, part);
        counted = bytes_in_sockets(pid);
    } while (counted != charged && --tries);
    assert_int_equal(counted, charged);
    assert_true(counted > 0);
}

static void wait_for_data(int fd)
{
    assert_int_equal(poll(&(struct pollfd){fd, POLLIN}, 1, -1), 1);
}

static void check_udp(sa_family_t family)
{
    struct address address;
    skip_unless_listed((uint8_t)family, IPPROTO_UDP);
    int reader = bound(family, SOCK_DGRAM, &address), writer = connected(SOCK_DGRAM, &address);
    assert_int_equal(send(writer, data, sizeof data, 0), sizeof data);
    wait_for_data(reader);
    assert_charged(reader, SK_MEMINFO_RMEM_ALLOC);
    assert_int_equal(send(writer, data, sizeof data, MSG_MORE), sizeof data);
    assert_charged(writer, SK_MEMINFO_WMEM_ALLOC);
    close(reader), close(writer);
}

static void check_tcp(sa_family_t family)
{
    struct address address;
    skip_unless_listed((uint8_t)family, IPPROTO_TCP);
    int listener = bound(family, SOCK_STREAM, &address);
    assert_int_equal(listen(listener, 1), 0);
    int writer = connected(SOCK_STREAM, &address), reader = accept(listener, NULL, NULL);
    while (send(writer, data, sizeof data, MSG_DONTWAIT) > 0) {
    }
    wait_for_data(reader);
    assert_charged(reader, SK_MEMINFO_RMEM_ALLOC);
    assert_charged(writer, SK_MEMINFO_WMEM_QUEUED);
    close(listener), close(reader), close(writer);
}

static void udp_counts_as_the_kernel_charges_it(void **state)
{
    (void)state;
    check_udp(AF_INET);
    check_udp(AF_INET6);
}

static void tcp_counts_as_the_kernel_charges_it(void **state)
{
    (void)state;
    check_tcp(AF_INET);
    check_tcp(AF_INET6);
}

static void an_unlisted_socket_is_unread_if_the_kernel_could_not_be_asked(void **state)
{
    (void)state;
    struct rlimit limit;
    skip_unless_listed(AF_UNIX, 0);
    skip_unless_listed(AF_INET6, IPPROTO_TCP);
    skip_unless_listed(AF_INET6, IPPROTO_UDP);
    int unused = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
    pid_t pid = holder_of(unused, second);
    assert_int_equal(bytes_in_sockets(pid), 0);

    search(pid);
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}); /* so that we cannot ask */
    struct queued refused = queues_take(&queues, 0);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(refused.unread_sockets, 2);

    close(unused), close(second);
}

static void search_as_in_another_network(pid_t pid)
{
    queues.own_network++;
    search(pid);
    queues.own_network--;
}

static void an_unlisted_socket_is_unread_if_all_its_holders_are_in_another_network(void **state)
{
    (void)state;
    int ends[2];
    skip_unless_listed(AF_UNIX, 0);
    skip_unless_listed(AF_INET6, IPPROTO_TCP);
    skip_unless_listed(AF_INET6, IPPROTO_UDP);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    int unused = socket(AF_INET, SOCK_STREAM, 0), file = memfd_create("", 0);
    search_as_in_another_network(holder_of(unused, -1));
    search(holder_of(unused, file));
    search_as_in_another_network(holder_of(unused, -1));
    assert_int_equal(queues_take(&queues, 0).unread_sockets, 0);
    search_as_in_another_network(holder_of(unused, ends[0]));
    assert_int_equal(queues_take(&queues, 0).unread_sockets, 1);
    close(unused), close(file), close(ends[0]), close(ends[1]);
}

static void a_socket_counts_no_longer_once_the_tree_has_closed_it(void **state)
{
    (void)state;
    int ends[2];
    skip_unless_listed(AF_UNIX, 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(write(ends[0], data, 1), 1);
    pid_t pid = holder_of(ends[0], -1);
    assert_int_not_equal(bytes_in_sockets(pid), 0);
    kill(pid, SIGCONT);
    wait_until_stopped(pid);
    assert_int_equal(bytes_in_sockets(pid), 0);
    close(ends[0]), close(ends[1]);
}

static void setting_up_leaves_no_descriptor_open(void **state)
{
    (void)state;
    int before[2], after[2];
    assert_int_equal(pipe(before), 0);
    close(before[0]), close(before[1]);
    queues = queues_new();
    assert_int_equal(pipe(after), 0);
    close(after[0]), close(after[1]);
    assert_memory_equal(before, after, sizeof after);
}

int main(void)
{
#define WITH_NO_HOLDERS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_NO_HOLDERS(a_pipe_counts_once_in_whole_pages_by_either_end),
        WITH_NO_HOLDERS(pipes_are_left_alone_if_they_cannot_hold_enough_to_matter),
        WITH_NO_HOLDERS(a_process_is_searched_again_only_if_it_has_run_or_lost_its_thread),
        WITH_NO_HOLDERS(unix_data_is_the_senders_until_that_is_gone),
        WITH_NO_HOLDERS(connections_that_wait_at_a_listener_are_no_bytes),
        WITH_NO_HOLDERS(udp_counts_as_the_kernel_charges_it),
        WITH_NO_HOLDERS(tcp_counts_as_the_kernel_charges_it),
        WITH_NO_HOLDERS(an_unlisted_socket_is_unread_if_the_kernel_could_not_be_asked),
        WITH_NO_HOLDERS(an_unlisted_socket_is_unread_if_all_its_holders_are_in_another_network),
        WITH_NO_HOLDERS(a_socket_counts_no_longer_once_the_tree_has_closed_it),
        WITH_NO_HOLDERS(setting_up_leaves_no_descriptor_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
