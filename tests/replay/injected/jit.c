/*
 * The smallest JIT compiler, for x86-64. The recording beside it was made by perf 6.1 in /tmp/jit:
 *
 *     gcc -static jit.c -o jit
 *     perf record -N -k mono -e cpu-clock:u -F 100 --synth no -o raw.data ./jit
 *     perf inject --jit -i raw.data -o perf.data
 *
 * The header's optional sections, which describe the machine, were then cut off.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; /* dec; jnz; ret */

int main(void)
{
    char path[32];
    uint32_t pid = (uint32_t)getpid();
    snprintf(path, sizeof path, "jit-%u.dump", pid);
    int dump = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* perf finds the dump by this mapping. */
    if (code == MAP_FAILED || mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED)
        return 1;
    memcpy(code, loop, sizeof loop);

    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t time_ns = (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec);
    struct {
        uint32_t magic, version, size, machine, padding, pid;
        uint64_t time_ns, flags;
    } header = {0x4a695444, 1, sizeof header, 62, 0, pid, time_ns, 0};
    struct {
        uint32_t kind, size;
        uint64_t time_ns;
        uint32_t pid, tid;
        uint64_t address, code_address, code_size, index;
        char name[sizeof "count_down_in_jit"];
        unsigned char code[sizeof loop];
    } load = {
        0, sizeof load,         time_ns, pid, pid, (uintptr_t)code, (uintptr_t)code, sizeof loop,
        1, "count_down_in_jit", {0}};
    memcpy(load.code, loop, sizeof loop);
    if (write(dump, &header, sizeof header) < 0 || write(dump, &load, sizeof load) < 0)
        return 1;
    ((void (*)(long))code)(500000000);
    return 0;
}
