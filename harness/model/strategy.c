#include "model/strategy.h"

#define STRATEGY(...) (&(const struct strategy){__VA_ARGS__})

struct registry strategies = REGISTRY(
    "strategy",
    STRATEGY("clone", "perf before 2018: copies every map, even at a fork flagged FORK_EXEC",
             &copied_storage, .ignores_fork_exec_flag = true),
    STRATEGY("perf", "perf 6.1: a fork copies every map, 96 bytes each",
             .storage = &copied_storage),
    STRATEGY("shared", "the 2019 proposal: a fork copies a small node per map, and shares the rest",
             .storage = &shared_storage),
    STRATEGY("skip-exec", "a fork borrows the parent's table, and an exec drops it", &lent_storage,
             .drops_maps_at_exec = true),
    STRATEGY("lean", "a fork shares a persistent tree, and exited tasks are freed",
             &persistent_storage, .reclaims_exited = true));

const struct strategy *strategy_named(const char *name)
{
    return registry_find(&strategies, name);
}

bool strategy_is_exact(const struct strategy *strategy)
{
    return !strategy->ignores_fork_exec_flag && !strategy->drops_maps_at_exec;
}

const struct strategy *strategy_choose(const char *name, struct error *error)
{
    return registry_choose(&strategies, name, error);
}

const struct strategy *strategy_reference(const struct strategy *strategy)
{
    (void)strategy;
    return STRATEGY_PERF;
}

const struct strategy *strategy_of_perf(const char *version)
{
    if (strverscmp(version, "6.2") < 0)
        return STRATEGY_PERF;
    return strverscmp(version, "6.12") >= 0 ? strategy_named("array") : NULL;
}
