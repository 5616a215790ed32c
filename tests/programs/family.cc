// family CHILDREN MAPS: maps some pages, then forks children that compute in inherited code.
#include <cstdlib>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace work
{
template <typename Number> __attribute__((noinline)) Number spin(Number rounds)
{
    volatile Number total = 0;
    for (Number i = 0; i < rounds; i++)
        total = total + i;
    return total;
}

__attribute__((noinline)) long outer(long rounds)
{
    return spin<long>(rounds) + 1;
}
} // namespace work

int main(int, char **argv)
{
    int children = atoi(argv[1]), maps = atoi(argv[2]);
    char *page = nullptr;
    // Alternating rights keep the kernel from merging them.
    for (int i = 0; i < maps; i++)
        page = static_cast<char *>(mmap(nullptr, 4096, PROT_WRITE | (i % 2 ? PROT_READ : 0),
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (int i = 0; i < children; i++) {
        if (fork() == 0) {
            *page = 1;
            _exit(work::outer(10000000 / children) == 0);
        }
        wait(nullptr);
    }
}
