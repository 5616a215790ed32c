#include "run/helper.h"

#include "base/file.h"
#include "watch/watch.h"

bool helper_run(const char *name, const char *const *argv, const char *folder,
                double timeout_seconds, struct error *error)
{
    struct watched watched = {0};
    struct watch_plan plan = {timeout_seconds, .watcher = &poller};
    struct launch launch = {argv, .folder = folder, .input = -1, .output = -1,
                            .errors = file_open_in_memory(error)};
    bool ran = launch.errors >= 0 &&
               watch_command(launch, &plan, &(struct observers){0}, &watched, error) &&
               launch_check(name, watched.status, launch.errors, error);
    watched_free(&watched);
    file_close(launch.errors);
    return ran;
}
