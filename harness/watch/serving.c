#include "watch/serving.h"

#include "base/clock.h"
#include "base/file.h"

#define LOOK_SECONDS 0.05
#define SETTLED_SECONDS 0.2    /* of idleness, for a server that listens */
#define IDLE_SECONDS 1.0       /* for one that does not */
#define UNHEARD_SECONDS 5.0    /* before that gets a load: it may be waiting for its database */
#define LISTENING_SECONDS 10.0 /* for one that is never idle */
#define PATIENCE_SECONDS 30.0

double activity_idle_seconds(struct activity *activity, const struct tree *tree)
{
    double now = clock_seconds(), elapsed = now - activity->looked_at;
    if (elapsed < LOOK_SECONDS)
        return MAX(activity->looked_at - activity->busy_at, 0);
    double cpu_seconds = tree_cpu_seconds(tree);
    bool is_busy = !activity->busy_at || cpu_seconds - activity->cpu_seconds > elapsed / 20 ||
                   tree->usage->processes != activity->processes;
    /* It may want to run, and be waiting for a core, a disk or us. */
    tree_for_each(member, tree) {
        int state = is_busy ? 'R' : proc_state(member->live_thread);
        is_busy = state == 'R' || state == 'D' || state == 't';
    }
    *activity = (struct activity){now, is_busy ? now : activity->busy_at, cpu_seconds,
                                  tree->usage->processes};
    return now - activity->busy_at;
}

/* Many servers listen first, and only then load their data or start their workers. */
static bool is_ready(struct serving *serving, const struct tree *tree, double now)
{
    double idle = activity_idle_seconds(&serving->activity, tree);
    tree_for_each(member, tree) {
        if (!serving->listening_at && proc_listens(member->live_thread))
            serving->listening_at = now;
    }
    if (serving->listening_at)
        return idle >= SETTLED_SECONDS || now >= serving->listening_at + LISTENING_SECONDS;
    double duration = serving->plan->duration_seconds;
    double wanted = !serving->plan->load ? IDLE_SECONDS
                    : duration > 0       ? MIN(UNHEARD_SECONDS, MAX(duration / 2, IDLE_SECONDS))
                                         : UNHEARD_SECONDS;
    return idle >= wanted || now >= tree->started + PATIENCE_SECONDS;
}

bool serving_step(struct serving *serving, const struct tree *tree, struct error *error)
{
    const struct serving_plan *plan = serving->plan;
    double now = clock_seconds();
    bool awaits_load = plan->load && !serving->load.pid;
    if (plan->duration_seconds > 0 && now >= tree->started + plan->duration_seconds) {
        serving->is_due_to_stop = true;
        return !awaits_load ||
               fail_measurement(error, "--duration passed before the server was ready for --load");
    }
    if (!serving_is_planned(plan) || serving->ready_seconds || now < serving->next_look)
        return true;
    if (!is_ready(serving, tree, now)) {
        /* The kernel's table of sockets is slow to read, and no stopped task goes on meanwhile. */
        double after = clock_seconds();
        serving->next_look = after + MAX(LOOK_SECONDS, 4 * (after - now));
        return true;
    }
    serving->ready_seconds = now - tree->started;
    if (!awaits_load)
        return true;
    serving->load_errors = file_open_in_memory(error);
    return serving->load_errors >= 0 &&
           launch_start(&(struct launch){plan->load, .folder = serving->folder, .input = -1,
                                         .output = -1, .errors = serving->load_errors,
                                         .is_guarded = true},
                        &serving->load, error);
}

bool serving_note_end_of_load(struct serving *serving, int status, struct error *error)
{
    serving->is_due_to_stop = true;
    return launch_check("--load", status, serving->load_errors, error);
}

void serving_finish(struct serving *serving)
{
    launch_finish(serving->load.pid);
    file_close(serving->load_errors);
    serving->load_errors = -1;
}
