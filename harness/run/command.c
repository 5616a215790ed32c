#include "run/command.h"

#include "base/file.h"
#include "base/text.h"
#include "heap/accounts_observer.h"
#include "heap/probe_share.h"
#include "process/preload.h"
#include "process/resources.h"
#include "profile/heap_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_WORK_BYTES (16 * MIB)

enum {
    FIRST_DUMP_PERCENT = 90
};

struct execution {
    const struct command_job *job;
    struct accounts accounts; /* without a ledger if there is no probe */
    bool has_seen_root_maps, root_has_allocator;
};

static void look_for_allocator(const struct region *region, void *context)
{
    struct execution *execution = context;
    execution->root_has_allocator |= allocator_is_in(execution->job->allocator, region->name);
}

static void check_allocator(void *context, struct tree *tree)
{
    struct execution *execution = context;
    tree_for_each(member, tree) {
        if (member->serial == 0 && !execution->job->allocator->is_default)
            execution->has_seen_root_maps =
                proc_regions(member->live_thread, false, look_for_allocator, execution);
    }
}

/* LD_PRELOAD cannot name a path with a space or colon, but can name a descriptor of ours. */
static bool find_probe(struct path *probe, struct error *error)
{
    static int fd = -1;
    if (!resource_find("probe.so", probe, error))
        return false;
    if (!strpbrk(probe->text, " :"))
        return true;
    if (fd < 0)
        fd = open(path_parent(probe->text).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *probe = path_of("%s/probe.so", file_path_of_fd(fd).text);
    return true;
}

static bool prepare_probe(struct execution *execution, struct heap_use *use, struct path *probe,
                          struct words *settings, struct error *error)
{
    const struct command_job *job = execution->job;
    if (!find_probe(probe, error) ||
        !accounts_open(&execution->accounts, use, job->probing == PROBING_STACKS, error))
        return false;
    struct ledger *ledger = execution->accounts.ledger;
    ledger->wipes_blocks = job->wipes_blocks;
    execution->accounts.is_server = serving_is_planned(&job->plan.serving);
    execution->accounts.expected_rss_bytes = job->expected_rss_bytes;
    words_format(settings, LEDGER_VARIABLE "=%s", file_path_of_fd(execution->accounts.fd).text);
    text_format(ledger->allocator, sizeof ledger->allocator, "%s",
                allocator_locator(job->allocator));
    if (job->probing == PROBING_DUMP) {
        text_format(ledger->dump_path, sizeof ledger->dump_path, "%s/" DUMP_NAME, job->dump_folder);
        text_format(ledger->dump_prefix, sizeof ledger->dump_prefix, "%s/process",
                    job->dump_folder);
        ledger->expected_peak_bytes = job->expected_peak_bytes;
        ledger->next_dump_bytes = job->expected_peak_bytes / 100 * FIRST_DUMP_PERCENT;
    }
    return true;
}

static bool check_success(const char *name, const struct watched *watched, int errors,
                          struct error *error)
{
    return launch_check(name, watched->status, errors, error) &&
           (!watched->fatal_signal ||
            fail_measurement(error, "a process started by %s was killed by signal %d (%s)", name,
                             watched->fatal_signal, strsignal(watched->fatal_signal)));
}

/* Many programs exit with a message when malloc fails. So do those that never got to work. */
static bool is_death(const struct watched *watched)
{
    return WIFSIGNALED(watched->status) || watched->fatal_signal ||
           footprint_total(&watched->footprint.peak.footprint) >= AT_WORK_BYTES;
}

static bool check_end(const struct execution *execution, struct command_outcome *outcome,
                      int errors, struct error *error)
{
    const struct command_job *job = execution->job;
    const struct watched *watched = &outcome->watched;
    struct error failure;
    if (!check_success(job->name, watched, errors, &failure)) {
        if (job->may_die && is_death(watched)) {
            outcome->death = failure;
        } else if (!job->ignores_failure) {
            *error = failure;
            return false;
        }
    }
    if (execution->has_seen_root_maps && !execution->root_has_allocator)
        return fail_measurement(error,
                                "%s ran without %s; is %s installed, the program dynamically "
                                "linked, and LD_PRELOAD left alone?",
                                job->name, job->allocator->name, job->allocator->package);
    return watched->usage.peak_rss_bytes || !watched->was_traced ||
           fail_measurement(error, "the RSS of %s could not be read", job->name);
}

static bool run(struct execution *execution, const struct words *settings,
                struct command_outcome *outcome, struct error *error)
{
    struct watched *watched = &outcome->watched;
    const struct command_job *job = execution->job;
    struct launch launch = {job->argv,
                            words_argv(settings),
                            job->folder,
                            .input = job->input ? open(job->input, O_RDONLY | O_CLOEXEC) : -1,
                            .output = job->output,
                            .steady = job->steady};
    if (job->input && launch.input < 0)
        return fail_input(error, "cannot read %s: %s", job->input, strerror(errno));
    launch.errors = file_open_in_memory(error);
    struct observers observers = {0};
    observers_add(&observers, (struct observer){execution, .final = check_allocator});
    if (execution->accounts.ledger)
        observers_add(&observers, accounts_observer(&execution->accounts));
    if (job->holders)
        holder_watch_join(job->holders,
                          job->probing == PROBING_STACKS ? &execution->accounts : NULL, &observers);
    if (job->holders)
        observers_add(&observers, runtimes_observer(job->runtimes, job->probing == PROBING_STACKS
                                                                       ? &execution->accounts
                                                                       : NULL));
    observers_for_each(other, &job->observers)
        observers_add(&observers, *other);
    struct watch_plan plan = job->plan;
    /* Only if the readings are figures. Holders need to know less often, and find out themselves.
     */
    plan.read_added = plan.reads_footprint && execution->accounts.ledger ? probe_share_read : NULL;
    plan.reads_footprint |= job->holders != NULL;
    plan.own_fd = MAX(execution->accounts.fd, 0);
    bool ran = launch.errors >= 0 && watch_command(launch, &plan, &observers, watched, error) &&
               check_end(execution, outcome, launch.errors, error);
    if (job->holders)
        holder_watch_leave(job->holders);
    file_close(launch.errors);
    file_close(launch.input);
    return ran;
}

static bool read_dump(const struct command_job *job, const char *program,
                      struct command_outcome *outcome, struct error *error)
{
    struct raw_profile *stacks = &outcome->heap.stacks[SNAPSHOT_PEAK];
    outcome->has_dump = *program && !*outcome->profiling_trouble;
    if (!outcome->has_dump)
        return true;
    bool read = heap_dump_read(stacks, path_of("%s/" DUMP_NAME, job->dump_folder).text,
                               job->allocator->profiler, outcome->heap.peak_bytes,
                               outcome->unprofiled_bytes, error);
    text_format(stacks->program, sizeof stacks->program, "%s", program);
    return read;
}

/* They refuse to run after a preloaded library. The user's own options win. */
static void allow_for_sanitizers(struct words *settings)
{
    const char *own = getenv("ASAN_OPTIONS");
    array_for_each(char *const, setting, &settings->list)
        own = starts_with(*setting, "ASAN_OPTIONS=") ? strchr(*setting, '=') + 1 : own;
    words_format(settings, "ASAN_OPTIONS=verify_asan_link_order=0:%s", own ? own : "");
}

bool command_execute(const struct command_job *job, struct command_outcome *outcome,
                     struct error *error)
{
    *outcome = (struct command_outcome){0};
    struct execution execution = {job, .accounts.fd = -1};
    struct words settings = {0};
    struct path probe = {""}, dumper = {""};
    for (const char *const *setting = job->settings; setting && *setting; setting++)
        words_add(&settings, *setting);
    allow_for_sanitizers(&settings);
    bool ran = job->probing == PROBING_NONE ||
               prepare_probe(&execution, &outcome->heap, &probe, &settings, error);
    preload_settings(&settings, job->allocator, job->probing == PROBING_DUMP, probe.text,
                     getenv("LD_PRELOAD"));
    ran = ran && run(&execution, &settings, outcome, error);
    words_free(&settings);
    if (job->tracer_obstacle)
        text_format(outcome->watched.tracer_obstacle, sizeof outcome->watched.tracer_obstacle, "%s",
                    job->tracer_obstacle);

    const struct ledger *ledger = execution.accounts.ledger;
    if (ledger) {
        dumper = path_of("%.*s", PATH_MAX - 1, ledger->dumped_program);
        outcome->unprofiled_bytes = ledger->unprofiled_bytes;
        memcpy(outcome->profiling_trouble, ledger->profiling_trouble,
               sizeof outcome->profiling_trouble - 1);
    }
    if (ledger && ledger->records_stacks)
        runtimes_end_execution(job->runtimes, &execution.accounts);
    accounts_close(&execution.accounts, outcome->watched.ready_seconds);
    return ran && (job->probing != PROBING_DUMP || read_dump(job, dumper.text, outcome, error));
}

void command_outcome_free(struct command_outcome *outcome)
{
    watched_free(&outcome->watched);
    for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++)
        raw_profile_free(&outcome->heap.stacks[snapshot]);
}
