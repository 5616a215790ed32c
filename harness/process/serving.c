#include "process/serving.h"

#include "base/clock.h"
#include "base/file.h"

#define LOOK_SECONDS 0.05
#define IDLE_SECONDS 1.0
#define PATIENCE_SECONDS 30.0

static bool is_ready(struct serving *serving, const struct tree *tree, double now)
{
    double cpu_seconds = tree_cpu_seconds(tree);
    if (!serving->busy_at || cpu_seconds - serving->cpu_seconds > LOOK_SECONDS / 20)
        serving->busy_at = now;
    serving->cpu_seconds = cpu_seconds;
    tree_for_each(member, tree) {
        if (proc_listens(member->live_thread))
            return true;
    }
    return now >= MIN(serving->busy_at + IDLE_SECONDS, tree->started + PATIENCE_SECONDS);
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
    if (!awaits_load || now < serving->next_look)
        return true;
    serving->next_look = now + LOOK_SECONDS;
    if (!is_ready(serving, tree, now))
        return true;
    serving->load_errors = file_open_in_memory(error);
    return serving->load_errors >= 0 &&
           launch_start(&(struct launch){plan->load, .folder = serving->folder, .input = -1,
                                         .output = -1, .errors = serving->load_errors},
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
