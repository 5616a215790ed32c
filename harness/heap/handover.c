#include "heap/handover.h"

#include "allocators/probe/ledger.h"
#include "base/file.h"

#include <poll.h>

int handover_open(const char *ledger_path)
{
    struct sockaddr_un address = ledger_socket(ledger_path);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    file_close(listener);
    return -1;
}

/* An accept4 that finds nobody has made and destroyed a socket. */
static int next_caller(int listener)
{
    return poll(&(struct pollfd){listener, POLLIN}, 1, 0) > 0
               ? accept4(listener, NULL, NULL, SOCK_CLOEXEC)
               : -1;
}

void handover_serve(int listener, int ledger_fd, const struct tree *tree)
{
    union descriptor_message control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    memcpy(CMSG_DATA(&control.header), &ledger_fd, sizeof ledger_fd);
    for (int channel; (channel = next_caller(listener)) >= 0;) {
        struct ucred peer;
        if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
            tree_find(tree, peer.pid))
            sendmsg(channel, &message, MSG_NOSIGNAL);
        file_close(channel);
    }
}
