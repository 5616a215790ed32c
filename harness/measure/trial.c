#include "measure/trial.h"

#include "allocators/probe/ledger.h"
#include "base/array.h"
#include "base/file.h"
#include "base/output.h"
#include "base/table.h"
#include "base/text.h"
#include "measure/heap_dump.h"
#include "measure/proc.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_DUMP_PERCENT = 90
};

void choose_allocator(struct launch *launch, char preload[PRELOAD_SIZE],
                      const struct allocator *allocator, bool profiled, const char *first,
                      const char *last)
{
    const char *own = profiled                ? allocator->profiler->preload
                      : allocator->is_default ? NULL
                                              : allocator->library;
    const char *libraries[] = {first, own, last};
    char separator = '=';
    text_format(preload, PRELOAD_SIZE, "LD_PRELOAD");
    for (size_t i = 0; i < LENGTH(libraries); i++) {
        if (libraries[i] && *libraries[i]) {
            text_append(preload, PRELOAD_SIZE, "%c%s", separator, libraries[i]);
            separator = ':';
        }
    }
    launch->settings[0] = preload;
    launch->settings[1] = "HEAPPROFILE"; /* it would turn a timed run into a profiled one */
    if (profiled)
        memcpy(&launch->settings[2], allocator->profiler->settings,
               sizeof allocator->profiler->settings);
    launch->steady = true;
}

/* A program that has been exec'd, and has yet to show that the probe is in it. */
struct newcomer {
    pid_t pid;
    const char *obstacle;
    char program[256];
};

/* What is learnt by watching one execution. */
struct execution {
    const struct trial *trial;
    pid_t root;
    bool root_has_allocator;
    struct ledger *ledger; /* NULL without the probe */
    uint32_t accounts_read;
    ARRAY(struct account *) open_accounts;
    uint64_t closed_peak_bytes; /* of accounts closed since the last tick */
    struct table newcomers;
    struct timeline live;
    struct error failure;
};

static void close_account(struct execution *execution, pid_t pid)
{
    struct account **open = execution->open_accounts.items;
    for (size_t i = execution->open_accounts.count; i-- > 0;) {
        if (open[i]->pid == pid) {
            execution->closed_peak_bytes =
                MAX(execution->closed_peak_bytes, open[i]->recent_peak_bytes);
            open[i] = open[--execution->open_accounts.count];
        }
    }
}

static void read_new_accounts(struct execution *execution)
{
    struct ledger *ledger = execution->ledger;
    uint32_t count = MIN(ledger->account_count, LEDGER_ACCOUNTS);
    bool has_gap = false; /* some process is still filling in its account */
    for (uint32_t i = execution->accounts_read; i < count; i++) {
        struct account *account = &ledger->accounts[i];
        pid_t pid = account->pid;
        has_gap |= !pid;
        struct newcomer *newcomer = table_find(&execution->newcomers, &pid);
        if (newcomer && account->began_with_exec)
            table_remove(&execution->newcomers, newcomer);
        if (!has_gap) {
            *array_push(HEAP_ANALYSIS, &execution->open_accounts) = account;
            execution->accounts_read++;
        }
    }
}

/* The program in this process is over. */
static void settle(struct execution *execution, pid_t pid)
{
    read_new_accounts(execution);
    const struct newcomer *newcomer = table_find(&execution->newcomers, &pid);
    if (newcomer && !execution->failure.kind)
        error_set(&execution->failure, ERROR_MEASUREMENT, "the preload did not take in %s: %s",
                  newcomer->program, newcomer->obstacle);
    close_account(execution, pid);
}

static const char *obstacle_in(pid_t pid, const char *program)
{
    struct stat status;
    if (proc_auxv(pid, AT_SECURE) ||
        (stat(program, &status) == 0 && status.st_mode & S_ISUID && status.st_uid != getuid()))
        return "it is setuid or has capabilities";
    return proc_auxv(pid, AT_BASE) ? NULL : "it is statically linked, or for another word size";
}

static void on_exec(void *context, pid_t pid)
{
    struct execution *execution = context;
    char program[PATH_MAX];
    proc_program(pid, program);
    const char *obstacle = obstacle_in(pid, program);
    if (!execution->root)
        execution->root = pid;
    if (obstacle && !execution->failure.kind)
        error_set(&execution->failure, ERROR_MEASUREMENT, "no library can be preloaded into %s: %s",
                  program, obstacle);
    if (!execution->ledger)
        return;

    settle(execution, pid);
    struct newcomer *newcomer = table_put(&execution->newcomers, &pid);
    newcomer->obstacle = "LD_PRELOAD or " LEDGER_VARIABLE
                         " was dropped from its environment, or it runs as another user";
    text_format(newcomer->program, sizeof newcomer->program, "%s", program);
}

static void look_for_allocator(const struct region *region, void *context)
{
    struct execution *execution = context;
    execution->root_has_allocator |=
        starts_with(base_name(region->name), execution->trial->allocator->library);
}

static void on_exit_of(void *context, pid_t pid)
{
    struct execution *execution = context;
    if (execution->ledger)
        settle(execution, pid);
    else if (pid == execution->root)
        proc_regions(pid, false, look_for_allocator, execution);
}

static void on_tick(void *context, uint64_t elapsed_ms)
{
    struct execution *execution = context;
    read_new_accounts(execution);
    timeline_add(&execution->live, elapsed_ms, execution->closed_peak_bytes);
    execution->closed_peak_bytes = 0;
    array_for_each(struct account *, account, &execution->open_accounts) {
        uint64_t recent = atomic_exchange(&(*account)->recent_peak_bytes, 0),
                 live = (*account)->live_bytes;
        timeline_add(&execution->live, elapsed_ms, MAX(recent, live));
    }
}

static bool execute(struct execution *execution, struct launch launch,
                    struct observation *observation, struct error *error)
{
    const struct trial *trial = execution->trial;
    launch.argv = trial->argv;
    launch.input = -1;
    launch.output = trial->output;
    launch.errors = file_open_scratch(error);
    struct watcher watcher = {execution, on_exec, on_exit_of, execution->ledger ? on_tick : NULL};
    bool ran = launch.errors >= 0 &&
               watch_command(launch, trial->timeout_seconds, &watcher, observation, error) &&
               launch_check(trial->name, observation->status, launch.errors, error);
    file_close(launch.errors);
    return ran;
}

bool trial_time(const struct trial *trial, struct observation *observation, struct error *error)
{
    struct execution execution = {.trial = trial};
    struct launch launch = {0};
    char preload[PRELOAD_SIZE];
    choose_allocator(&launch, preload, trial->allocator, false, NULL, getenv("LD_PRELOAD"));
    if (!execute(&execution, launch, observation, error))
        return false;
    if (execution.failure.kind)
        return fail_measurement(error, "%s", execution.failure.text);
    if (!execution.root_has_allocator)
        return fail_measurement(error,
                                "%s ran without %s; is %s installed, and LD_PRELOAD left alone?",
                                trial->name, trial->allocator->library, trial->allocator->package);
    return observation->peak_rss_bytes ||
           fail_measurement(error, "the RSS of %s could not be read", trial->name);
}

static bool read_ledger(struct execution *execution, struct heap_figures *figures,
                        struct error *error)
{
    const struct ledger *ledger = execution->ledger;
    read_new_accounts(execution);
    if (execution->newcomers.count)
        settle(execution, *(pid_t *)table_at(&execution->newcomers, 0));
    if (ledger->has_failed || execution->failure.kind)
        return fail_measurement(error, "%.1000s",
                                execution->failure.kind ? execution->failure.text
                                                        : ledger->failure.text);

    *figures = (struct heap_figures){.live = execution->live};
    for (uint32_t i = 0; i < ledger->account_count; i++) {
        figures->peak_bytes = MAX(figures->peak_bytes, ledger->accounts[i].peak_bytes);
        figures->allocations += ledger->accounts[i].allocations;
    }
    return true;
}

static bool execute_probed(const struct trial *trial, struct ledger *ledger, int ledger_fd,
                           struct heap_figures *figures, struct error *error)
{
    if (strpbrk(trial->probe, " :"))
        return fail_measurement(error,
                                "LD_PRELOAD cannot name %s; install mapbench under a path "
                                "without spaces or colons",
                                trial->probe);
    struct execution execution = {
        .trial = trial,
        .ledger = ledger,
        .newcomers = {.kind = HEAP_ANALYSIS,
                      .key_size = sizeof(pid_t),
                      .item_size = sizeof(struct newcomer)},
    };
    struct launch launch = {0};
    char preload[PRELOAD_SIZE], location[64];
    choose_allocator(&launch, preload, trial->allocator, ledger->dump_path[0], trial->probe,
                     getenv("LD_PRELOAD"));
    text_format(location, sizeof location, LEDGER_VARIABLE "=/proc/%d/fd/%d", (int)getpid(),
                ledger_fd);
    launch.settings[SETTINGS_MAX - 1] = location;
    text_format(ledger->allocator, sizeof ledger->allocator, "%s", trial->allocator->name);

    struct observation observation;
    bool counted =
        execute(&execution, launch, &observation, error) && read_ledger(&execution, figures, error);
    if (counted)
        figures->wall_seconds = observation.wall_seconds;
    array_free(HEAP_ANALYSIS, &execution.open_accounts);
    table_free(&execution.newcomers);
    return counted;
}

/* With a `dump`, `figures` must come in holding an earlier run's. */
static bool count(const struct trial *trial, const char *scratch, struct dump *dump,
                  struct heap_figures *figures, struct error *error)
{
    int fd = memfd_create("mapbench-ledger", MFD_CLOEXEC);
    struct ledger *ledger =
        fd < 0 || ftruncate(fd, sizeof *ledger) != 0
            ? MAP_FAILED
            : mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ledger == MAP_FAILED) {
        error_set(error, ERROR_MEASUREMENT, "cannot share memory with the probe: %s",
                  strerror(errno));
        file_close(fd);
        return false;
    }
    if (dump) {
        text_format(ledger->dump_path, sizeof ledger->dump_path, "%s/peak", scratch);
        text_format(ledger->dump_prefix, sizeof ledger->dump_prefix, "%s/process", scratch);
        ledger->expected_peak_bytes = figures->peak_bytes;
        ledger->next_dump_bytes = figures->peak_bytes / 100 * FIRST_DUMP_PERCENT;
    }
    bool counted = execute_probed(trial, ledger, fd, figures, error);
    if (dump) {
        text_format(dump->program, sizeof dump->program, "%.*s", PATH_MAX - 1,
                    ledger->dumped_program);
        dump->unprofiled_bytes = ledger->unprofiled_bytes;
    }
    munmap(ledger, sizeof *ledger);
    close(fd);
    return counted;
}

bool trial_count(const struct trial *trial, struct heap_figures *figures, struct error *error)
{
    return count(trial, NULL, NULL, figures, error);
}

bool trial_profile(const struct trial *trial, uint64_t peak_bytes, struct dump *dump,
                   struct error *error)
{
    /* Beside the dump, to be renamed; by full path, as the command may change folder. */
    char parent[PATH_MAX], resolved[PATH_MAX], written[PATH_MAX];
    text_format(parent, sizeof parent, "%.*s.", (int)(base_name(dump->path) - dump->path),
                dump->path);
    struct temporary scratch = {0};
    struct heap_figures figures = {.peak_bytes = peak_bytes};
    bool made =
        temporary_make_folder(&scratch, realpath(parent, resolved) ? resolved : parent, error);
    text_format(written, sizeof written, "%s/peak", scratch.path);
    made =
        made && count(trial, scratch.path, dump, &figures, error) &&
        (dump->program[0] || fail_measurement(error,
                                              "%s did not come near the peak of its previous "
                                              "run, or allocates nothing, so there is no profile",
                                              trial->name)) &&
        heap_dump_check(written, trial->allocator->profiler, figures.peak_bytes,
                        dump->unprofiled_bytes, &dump->total_bytes, error) &&
        (rename(written, dump->path) == 0 ||
         fail_input(error, "cannot write %s: %s", dump->path, strerror(errno)));
    temporary_remove(&scratch);
    return made;
}
