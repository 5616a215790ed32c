#include "elf/at_main.h"

#include "base/clock.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__

enum {
    TIMEOUT_SECONDS = 10,
    STEPS_MAX = 32,
    DEBUG_CONTROL = 7
};

/* Waits for the next trap, passing other signals on. */
static bool await_trap(pid_t pid, struct user_regs_struct *registers, struct error *error)
{
    double deadline = clock_seconds() + TIMEOUT_SECONDS;
    for (int status;;) {
        if (launch_wait(deadline, &status, NULL) <= 0)
            return fail_measurement(error, "it did not reach main within %d s", TIMEOUT_SECONDS);
        if (!WIFSTOPPED(status))
            return fail_measurement(error, "it ended before main; is a library missing?");
        if (WSTOPSIG(status) == SIGTRAP)
            return ptrace(PTRACE_GETREGS, pid, 0, registers) == 0 ||
                   fail_measurement(error, "cannot read its registers: %s", strerror(errno));
        ptrace(PTRACE_CONT, pid, 0, (long)WSTOPSIG(status));
    }
}

static bool set_debug_register(pid_t pid, size_t number, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, u_debugreg) + number * sizeof value,
                  value) == 0;
}

/* A hardware breakpoint, because one written into the code would dirty a page. */
static bool run_to(pid_t pid, uint64_t address, struct user_regs_struct *registers,
                   struct error *error)
{
    if (!set_debug_register(pid, 0, address) || !set_debug_register(pid, DEBUG_CONTROL, 1))
        return fail_measurement(error, "cannot set a hardware breakpoint: %s", strerror(errno));
    ptrace(PTRACE_CONT, pid, 0, 0);
    return await_trap(pid, registers, error) && set_debug_register(pid, DEBUG_CONTROL, 0) &&
           (registers->rip == address ||
            fail_measurement(error, "it stopped somewhere other than at main"));
}

/* Direct, direct with the prefix that the linker leaves when it relaxes one, or through the GOT. */
static bool is_at_call(pid_t pid, const struct user_regs_struct *registers)
{
    unsigned long code = (unsigned long)ptrace(PTRACE_PEEKTEXT, pid, registers->rip, 0);
    return (code & 0xff) == 0xe8 || (code & 0xffff) == 0xe867 || (code & 0xffff) == 0x15ff;
}

struct code_search {
    uint64_t address;
    bool found;
};

static void look_for_code(const struct region *region, void *context)
{
    struct code_search *search = context;
    search->found |= search->address >= region->start && search->address < region->end &&
                     region->permissions[2] == 'x';
}

/* _start's first call is to __libc_start_main, whose first argument is main. */
static bool reach_main(pid_t pid, struct error *error)
{
    struct user_regs_struct registers;
    if (!await_trap(pid, &registers, error) ||
        !run_to(pid, proc_auxv(pid, AT_ENTRY), &registers, error))
        return false;
    for (int steps = 0; steps < STEPS_MAX && !is_at_call(pid, &registers); steps++) {
        ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
        if (!await_trap(pid, &registers, error))
            return false;
    }
    struct code_search main_function = {.address = registers.rdi};
    proc_regions(pid, false, look_for_code, &main_function);
    if (!is_at_call(pid, &registers) || !main_function.found)
        return fail_measurement(error, "its start-up code is not glibc's, so main cannot be found");
    return run_to(pid, main_function.address, &registers, error);
}

#else

static bool reach_main(pid_t pid, struct error *error)
{
    (void)pid;
    return fail_measurement(error, "running to main works only on x86-64");
}

#endif

pid_t run_to_main(const char *path, struct error *error)
{
    /* Without a slash, the name would be looked up in PATH. */
    char program[PATH_MAX];
    text_format(program, sizeof program, "%s%s", strchr(path, '/') ? "" : "./", path);
    struct launch launch = {.argv = (const char *[]){program, NULL},
                            .input = -1,
                            .output = -1,
                            .errors = -1,
                            .steady = true,
                            .ptrace_options = PTRACE_O_TRACEEXEC};
    struct child child;
    if (!launch_start(&launch, &child, error))
        return -1;
    if (reach_main(child.pid, error))
        return child.pid;
    error_prefix(error, path);
    launch_finish(child.pid);
    return -1;
}
