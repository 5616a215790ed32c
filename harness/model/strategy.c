#include "model/strategy.h"

const struct strategy strategies[STRATEGY_COUNT] = {
    {.name = "clone", .storage = &copied_storage, .ignores_fork_exec_flag = true},
    {.name = "perf", .storage = &copied_storage},
    {.name = "shared", .storage = &shared_storage},
    {.name = "skip-exec", .storage = &lent_storage, .drops_maps_at_exec = true},
    {.name = "lean", .storage = &persistent_storage, .reclaims_exited = true},
};

const struct strategy *strategy_named(const char *name)
{
    for (size_t i = 0; i < STRATEGY_COUNT; i++)
        if (same_text(strategies[i].name, name))
            return &strategies[i];
    return NULL;
}

bool strategy_is_exact(const struct strategy *strategy)
{
    return !strategy->ignores_fork_exec_flag && !strategy->drops_maps_at_exec;
}
