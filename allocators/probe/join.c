#include "allocators/probe/join.h"

#include "allocators/probe/stacks.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

struct amount private_amount;
uint64_t inherited_blocks;

static pid_t joined_as;
static PER_THREAD bool has_prepared_fork;

/* mapbench has zeroed a vacant account. */
static struct account *take_account(void)
{
    for (uint64_t i = 0; i < LEDGER_ACCOUNTS; i++) {
        struct account *vacant = &ledger->accounts[i];
        if (vacant->is_taken || atomic_exchange(&vacant->is_taken, true))
            continue;
        for (uint64_t used = ledger->accounts_used;
             used <= i && !atomic_compare_exchange_weak(&ledger->accounts_used, &used, i + 1);)
            ;
        return vacant;
    }
    return &private_account;
}

static void open_account(bool is_fork)
{
    struct rlimit limit;
    struct stat space;
    const struct account *parent = is_fork && account->is_sandboxed ? account : NULL;
    account = take_account();
    account->is_sandboxed = parent;
    account->live_bytes = private_amount.bytes;
    account->peak_bytes = is_fork ? private_amount.bytes : private_account.peak_bytes;
    account->inherited_bytes = is_fork ? private_amount.bytes : 0;
    account->allocations = is_fork ? 0 : private_account.allocations;
    account->frees = is_fork ? 0 : private_account.frees;
    inherited_blocks = is_fork ? private_amount.blocks : 0;
    account->tables = (uintptr_t)&tables;
    account->is_proven = proven_allocator;
    account->has_address_limit =
        parent ? parent->has_address_limit
               : getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    memmove(account->trouble, private_account.trouble, sizeof account->trouble);
    account->pid_space = !parent && stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
    account->pid = joined_as = getpid();
}

static int ask_for_ledger(const char *path)
{
    struct sockaddr_un address = ledger_socket(path);
    union descriptor_message control;
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = -1, channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (channel < 0)
        return -1;
    if (connect(channel, (struct sockaddr *)&address, sizeof address) == 0 &&
        TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC)) == 1 &&
        message.msg_controllen)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    close(channel);
    return fd;
}

/* Under a container's /proc, the path may be that of a stranger's file. */
static int open_ledger(const char *path)
{
    char target[64] = "";
    bool is_ours = readlink(path, target, sizeof target - 1) > 0 && strstr(target, LEDGER_NAME);
    int fd = is_ours ? open(path, O_RDWR | O_CLOEXEC) : -1;
    return fd >= 0 ? fd : ask_for_ledger(path);
}

static void join_after_exec(void)
{
    const char *path = getenv(LEDGER_VARIABLE);
    int fd = path ? open_ledger(path) : -1;
    if (fd < 0)
        return;
    struct wiped_on_fork *page = shadow_map(sizeof *page);
    ledger = page ? shadow_map_file(fd, LEDGER_BYTES, 0) : NULL;
    if (ledger) {
        madvise(page, sizeof *page, MADV_WIPEONFORK);
        page->has_joined = true;
        wiped_on_fork = page;
        open_account(false);
    }
    if (ledger && ledger->records_stacks)
        stacks_start(fd);
    close(fd);
}

static void take_private_amount(void)
{
    if (!__libc_single_threaded)
        private_amount = (struct amount){account->live_bytes, live_blocks()};
}

void join_now(void)
{
    if (!ledger && (!environ || _r_debug.r_state != RT_CONSISTENT))
        return;
    int saved_errno = errno;
    bool was_busy = is_busy;
    wiped_on_fork->has_joined = is_busy = true;
    if (!ledger) {
        take_private_amount();
    } else if (!has_prepared_fork && !__libc_single_threaded) {
        /* No handler ran, and the parent's account has moved on, so only the blocks can tell. */
        private_amount = (struct amount){0};
        shadow_add_up(&private_amount.bytes, &private_amount.blocks);
    }
    has_prepared_fork = false;
    if (ledger) {
        tables.generation = tables.generation % SHADOW_TAGS + 1;
        open_account(true);
    } else {
        join_after_exec();
    }
    is_busy = was_busy;
    errno = saved_errno;
}

void join_before_fork(void)
{
    join();
    take_private_amount();
    has_prepared_fork = true;
}

void join_in_parent(void)
{
    has_prepared_fork = false;
}

void join_after_fork(void)
{
    if (joined_as != getpid()) /* an emulator may have ignored the advice */
        memset(wiped_on_fork, 0, sizeof *wiped_on_fork);
    join();
}
