/* The numbers of the perf.data format, and the limits that the reader puts on it. */
#pragma once

#include "base/util.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts are supported");

#define TRACE_MAGIC 0x32454c4946524550U /* "PERFILE2" */

enum {
    FILE_HEADER_SIZE = 104,
    PIPE_HEADER_SIZE = 16,
    RECORD_HEADER_SIZE = 8,
    RECORD_MAX_SIZE = UINT16_MAX,
    ATTR_MIN_SIZE = 64,
    IDENTITY_SIZE = 24, /* MMAP2's device, inode and generation, or its build-id */
};

/* Each bounds something that a file can make the reader allocate. docs/traces.md lists them. */
#define LIMIT_ATTRS 16384
#define LIMIT_ATTR_SIZE 4096
#define LIMIT_IDS 4194304
#define LIMIT_PARTS 8192
#define LIMIT_FEATURE_BYTES (256 * MIB)
#define LIMIT_QUEUE_BYTES GIB
#define LIMIT_SPOOL_BYTES (64 * GIB)

/* Above every real pid, because perf looks a trace's pids up in the analysing machine's /proc. */
#define FIRST_SYNTHETIC_PID 5000000

enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_EXIT = 4,
    RECORD_FORK = 7,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_LOST_SAMPLES = 13,
    RECORD_KSYMBOL = 17,
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_LAST_KERNEL_TYPE = 22,
    /* perf itself writes the rest. They carry no time. */
    RECORD_FIRST_TOOL_TYPE = 64,
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_LAST_TOOL_TYPE = 86,
};

enum cpumode {
    CPUMODE_UNKNOWN = 0,
    CPUMODE_KERNEL = 1,
    CPUMODE_USER = 2,
    CPUMODE_HYPERVISOR = 3,
    CPUMODE_GUEST_KERNEL = 4,
    CPUMODE_GUEST_USER = 5,
};

enum record_misc {
    MISC_CPUMODE = 7,
    MISC_MMAP_DATA = 0x2000,
    MISC_COMM_EXEC = 0x2000,
    MISC_FORK_EXEC = 0x2000,
    MISC_MMAP_BUILD_ID = 0x4000,
    MISC_BUILD_ID_SIZE = 0x8000,
    /* Ours, on a round marker, where perf ignores them. */
    MISC_FROM_PARTIAL = 0x5a50, /* this file was made from a partial trace */
    MISC_SLIMMED = 0x5a53,      /* slim wrote it; this is its first record */
};

enum sample_field {
    SAMPLE_IP = 1 << 0,
    SAMPLE_TID = 1 << 1,
    SAMPLE_TIME = 1 << 2,
    SAMPLE_ADDR = 1 << 3,
    SAMPLE_READ = 1 << 4,
    SAMPLE_CALLCHAIN = 1 << 5,
    SAMPLE_ID = 1 << 6,
    SAMPLE_CPU = 1 << 7,
    SAMPLE_PERIOD = 1 << 8,
    SAMPLE_STREAM_ID = 1 << 9,
    SAMPLE_RAW = 1 << 10,
    SAMPLE_BRANCH_STACK = 1 << 11,
    SAMPLE_REGS_USER = 1 << 12,
    SAMPLE_STACK_USER = 1 << 13,
    SAMPLE_IDENTIFIER = 1 << 16,
    SAMPLE_VARIABLE_FIELDS = SAMPLE_READ | SAMPLE_CALLCHAIN | SAMPLE_RAW | SAMPLE_BRANCH_STACK |
                             SAMPLE_REGS_USER | SAMPLE_STACK_USER,
};

enum read_field {
    READ_TIME_ENABLED = 1 << 0,
    READ_TIME_RUNNING = 1 << 1,
    READ_ID = 1 << 2,
    READ_GROUP = 1 << 3,
    READ_LOST = 1 << 4,
};

enum branch_field {
    BRANCH_CALL_STACK = 1 << 11,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

enum {
    ATTR_TYPE_TRACEPOINT = 2,
    ATTR_INHERIT_BIT = 1,
    ATTR_SAMPLE_ID_ALL_BIT = 18
};

enum feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_EVENT_DESC = 12,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_COUNT = 256,
};

#define USER_STACK_MAX 65528 /* the longest copy that perf asks for */
#define REGS_ABI_SIMD 4      /* vector registers follow the ordinary ones */

/* Callchain entries from CONTEXT_FIRST up are markers that set the mode of what follows. */
#define CONTEXT_FIRST ((uint64_t)-4095)
#define CONTEXT_HYPERVISOR ((uint64_t)-32)
#define CONTEXT_KERNEL ((uint64_t)-128)
#define CONTEXT_USER ((uint64_t)-512)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* The bits of an MMAP2's prot and flags that matter here, as x86 and ARM define them. */
enum {
    MMAP_READ = 1,
    MMAP_WRITE = 2,
    MMAP_EXEC = 4,
    MMAP_PROT_MAX = 0x1f,
    MMAP_PRIVATE = 2,
    MMAP_HUGETLB = 0x40000,
};
