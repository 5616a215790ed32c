#include "cli/commands.h"

struct choices strategy_choices(void)
{
    struct choices choices = {.what = "strategy", .count = STRATEGY_COUNT};
    for (size_t i = 0; i < STRATEGY_COUNT; i++)
        choices.names[i] = strategies[i].name;
    return choices;
}

struct choices allocator_choices(void)
{
    struct choices choices = {.what = "allocator", .count = ALLOCATOR_COUNT};
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
        choices.names[i] = allocators[i]->name;
    return choices;
}

const struct strategy *option_strategy(const struct arguments *arguments,
                                       const struct strategy *fallback)
{
    struct choices choices = strategy_choices();
    return &strategies[choose_one(&choices, option_text(arguments, "strategy", fallback->name))];
}

const struct allocator *option_allocator(const struct arguments *arguments)
{
    struct choices choices = allocator_choices();
    return allocators[choose_one(&choices,
                                 option_text(arguments, "allocator", glibc_allocator.name))];
}

json_t *results_for(const struct arguments *arguments)
{
    return results_new(MAPBENCH_VERSION, arguments->line);
}
