#include "pages/rings.h"

#include "base/file.h"
#include "process/descriptors.h"

#include <elf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <time.h>
#include <unistd.h>

#define RING_BYTES_MAX (4 * MIB)
#define ALL_RINGS_BYTES (16 * MIB)
#define RING_BYTES_MIN (128 * KIB)
#define USUAL_RING_BYTES (512 * KIB) /* what the kernel lets anyone lock for each CPU */

#ifdef __x86_64__
#define USER_REGISTERS 0xff01ffU
#define STACK_POINTER 7 /* among those */
#else
#define USER_REGISTERS 0x1ffffffffU
#define STACK_POINTER 31
#endif

static int open_event(struct perf_event_attr attr, pid_t tid, int cpu)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.size = PERF_ATTR_SIZE_VER5;
    /* Privilege would add the kernel's faults, but nothing can hold a task back in the kernel. */
    attr.exclude_kernel = attr.exclude_hv = 1;
    return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* These two kinds are counted once the fault is over, when the size of its page is known. */
static struct perf_event_attr fault_attr(bool is_major)
{
    return (struct perf_event_attr){
        .size = PERF_ATTR_SIZE_VER5,
        .config = is_major ? PERF_COUNT_SW_PAGE_FAULTS_MAJ : PERF_COUNT_SW_PAGE_FAULTS_MIN,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_DATA_PAGE_SIZE,
        .sample_regs_user = USER_REGISTERS,
        .sample_stack_user = STACK_COPY_BYTES,
        .inherit = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = UINT32_MAX, /* nobody waits on a ring */
        .mmap = !is_major,
        .mmap2 = !is_major,
        .build_id = !is_major,
        .comm = !is_major,
        .task = !is_major,
    };
}

int fault_counter_open(pid_t tid, uint64_t period)
{
    return open_event(
        (struct perf_event_attr){.config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = period}, tid,
        -1);
}

int finished_fault_counter_open(pid_t tid)
{
    return open_event(
        (struct perf_event_attr){.config = PERF_COUNT_SW_PAGE_FAULTS_MIN, .sample_period = 1}, tid,
        -1);
}

uint64_t user_state_stack_pointer(const struct user_state *user)
{
    struct cursor registers = user->registers;
    cursor_take(&registers, STACK_POINTER * sizeof(uint64_t));
    return cursor_u64(&registers);
}

static const char *obstacle_of(int code)
{
    char level[8] = "";
    file_read_path("/proc/sys/kernel/perf_event_paranoid", level, sizeof level - 1);
    if (code == EACCES && *level > '2')
        return "perf events are forbidden here; 'sysctl kernel.perf_event_paranoid=2' as root "
               "would allow them";
    if (code == EACCES || code == EPERM || code == ENOSYS)
        return "perf events are forbidden here; in a container, --cap-add PERFMON would allow them";
    return code == EINVAL || code == E2BIG ? "it needs the perf events of Linux 5.12 or later"
                                           : strerror(code);
}

const char *rings_obstacle(void)
{
    struct perf_event_attr attr = fault_attr(false);
    attr.disabled = 1;
    int fd = open_event(attr, 0, -1);
    const char *obstacle = fd < 0 ? obstacle_of(errno) : NULL;
    file_close(fd);
    return obstacle;
}

static size_t mapped_bytes(const struct rings *rings)
{
    return rings->ring_bytes + (size_t)getpagesize();
}

static bool can_lock(const struct rings *rings, size_t cpus)
{
    ARRAY(void *) mapped = {0};
    for (bool is_mapped = true; is_mapped && mapped.count < cpus;) {
        int fd = open_event((struct perf_event_attr){.config = PERF_COUNT_SW_DUMMY}, 0, -1);
        void *memory = mmap(NULL, mapped_bytes(rings), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if ((is_mapped = memory != MAP_FAILED))
            *array_push(HEAP_READER, &mapped) = memory;
        file_close(fd);
    }
    bool has_all = mapped.count == cpus;
    array_for_each(void *, memory, &mapped)
        munmap(*memory, mapped_bytes(rings));
    array_free(HEAP_READER, &mapped);
    return has_all;
}

static bool start(struct rings *rings, size_t cpus, struct error *error)
{
    /* What may be locked depends on capabilities, and on the user's other perf buffers. */
    rings->ring_bytes = RING_BYTES_MAX;
    while (rings->ring_bytes > USUAL_RING_BYTES && rings->ring_bytes * cpus > ALL_RINGS_BYTES)
        rings->ring_bytes /= 2;
    while (rings->ring_bytes > RING_BYTES_MIN && !can_lock(rings, cpus))
        rings->ring_bytes /= 2;
    descriptors_raise_limit();
    for (size_t cpu = 0; cpu < cpus; cpu++)
        *array_push(HEAP_READER, &rings->list) = (struct ring){.fd = -1};
    struct perf_event_attr attr = fault_attr(false);
    rings->attrs = attrs_new();
    return attrs_add(&rings->attrs, cursor_over((void *)&attr, attr.size, false), error);
}

static bool connect_to_ring(struct rings *rings, struct ring *ring, int fd)
{
    if (ring->control)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
    void *memory = mmap(NULL, mapped_bytes(rings), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED)
        *ring = (struct ring){fd, memory};
    return ring->control;
}

bool rings_watch(struct rings *rings, pid_t tid, struct error *error)
{
    if (!rings->list.count && !start(rings, (size_t)sysconf(_SC_NPROCESSORS_CONF), error))
        return false;
    for (size_t i = 0; i < 2 * rings->list.count; i++) {
        int fd = open_event(fault_attr(i % 2), tid, (int)(i / 2));
        if (fd < 0 && (errno == ESRCH || errno == ENODEV)) /* the second is a CPU that is off */
            continue;
        if (fd < 0)
            return fail_measurement(error, "cannot watch the page faults of process %d: %s",
                                    (int)tid,
                                    rings_obstacle() ? rings_obstacle() : strerror(errno));
        *array_push(HEAP_READER, &rings->events) = fd;
        if (!connect_to_ring(rings, &rings->list.items[i / 2], fd))
            return fail_measurement(error,
                                    "cannot lock a buffer for page faults: %s; raise 'ulimit -l'",
                                    strerror(errno));
    }
    return true;
}

void rings_close(struct rings *rings)
{
    array_for_each(struct ring, ring, &rings->list) {
        if (ring->control)
            munmap(ring->control, mapped_bytes(rings));
    }
    array_for_each(const int, fd, &rings->events)
        close(*fd);
    attrs_free(&rings->attrs);
    array_free(HEAP_READER, &rings->list);
    array_free(HEAP_READER, &rings->events);
}

/* It lasts until the next call. */
static struct record next_record(const struct rings *rings, const struct ring *ring)
{
    static unsigned char joined[UINT16_MAX];
    const unsigned char *data = (const unsigned char *)ring->control + getpagesize();
    size_t at = ring->tail & (rings->ring_bytes - 1), before_end = rings->ring_bytes - at;
    struct record record = record_at(data + at, false);
    if (record.size > before_end) {
        memcpy(joined, data + at, before_end);
        memcpy(joined + before_end, data, record.size - before_end);
        record.bytes = joined;
    }
    return record;
}

static void note_next_time(const struct rings *rings, struct ring *ring)
{
    ring->next_ns = UINT64_MAX;
    if (ring->control && ring->tail < ring->head) {
        struct record record = next_record(rings, ring);
        ring->next_ns = event_time(&record, &rings->attrs);
    }
}

void rings_drain(struct rings *rings, void (*visit)(const struct event *event, void *context),
                 void *context)
{
    /* What comes later may depend on a record in a ring that has been looked at already. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t end_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    array_for_each(struct ring, ring, &rings->list) {
        if (ring->control)
            ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        note_next_time(rings, ring);
    }
    for (;;) {
        struct ring *first = rings->list.items;
        array_for_each(struct ring, ring, &rings->list)
            first = ring->next_ns < first->next_ns ? ring : first;
        if (!first || !first->control || first->next_ns > end_ns)
            return;
        struct event event = {.record = next_record(rings, first)};
        if (event_decode(&event, &rings->attrs) && event.kind != EVENT_LOST)
            visit(&event, context);
        rings->lost += event.kind == EVENT_LOST ? event.lost : 0;
        /* The kernel tells of a loss only with its next record, and there may be none. */
        rings->was_full |=
            __atomic_load_n(&first->control->data_head, __ATOMIC_RELAXED) - first->tail >
            rings->ring_bytes - FAULT_BYTES_MAX;
        first->tail += event.record.size;
        __atomic_store_n(&first->control->data_tail, first->tail, __ATOMIC_RELEASE);
        note_next_time(rings, first);
    }
}

uint64_t fault_page_bytes(const struct event *event)
{
    uint64_t bytes;
    memcpy(&bytes, event->record.bytes + event->record.size - sizeof bytes, sizeof bytes);
    return bytes;
}

struct user_state stopped_state_read(struct stopped_state *state, pid_t tid)
{
    struct user_regs_struct now;
    struct iovec wanted = {&now, sizeof now};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &wanted) != 0 || wanted.iov_len != sizeof now)
        return (struct user_state){0};
#ifdef __x86_64__
    const uint64_t values[] = {now.rax, now.rbx, now.rcx, now.rdx, now.rsi, now.rdi,
                               now.rbp, now.rsp, now.rip, now.r8,  now.r9,  now.r10,
                               now.r11, now.r12, now.r13, now.r14, now.r15};
    uint64_t top = now.rsp;
    memcpy(state->registers, values, sizeof values);
#else
    uint64_t top = now.sp;
    memcpy(state->registers, &now, sizeof state->registers);
#endif
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
    struct iovec theirs = {(void *)top, STACK_COPY_BYTES}, ours = {state->stack, STACK_COPY_BYTES};
    ssize_t got = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);
    return (struct user_state){
        PERF_SAMPLE_REGS_ABI_64,
        cursor_over((void *)state->registers, sizeof state->registers, false),
        cursor_over(state->stack, (size_t)MAX(got, 0), false)};
}
