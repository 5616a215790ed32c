#include "model/strategy.h"

#include "base/heap.h"
#include "base/text.h"

#define STRATEGY(...) (&(const struct strategy){__VA_ARGS__})
#define OF_PERF_6_1(...) STRATEGY(__VA_ARGS__, .is_of_perf_6_1 = true)

struct registry strategies = REGISTRY(
    "strategy",
    OF_PERF_6_1("clone",
                "perf before 2018, which copies every map even at a fork flagged FORK_EXEC",
                &copied_storage, .ignores_fork_exec_flag = true),
    OF_PERF_6_1("perf", "perf 6.1, in which a fork copies every map, 96 bytes each",
                &copied_storage),
    OF_PERF_6_1(
        "shared",
        "the 2019 proposal, in which a fork copies a small node per map and shares the rest",
        &shared_storage),
    OF_PERF_6_1("skip-exec", "a fork borrows the parent's table, and an exec drops it",
                &lent_storage, .drops_maps_at_exec = true),
    OF_PERF_6_1("lean", "a fork shares a persistent tree, and exited tasks are freed",
                &persistent_storage, .reclaims_exited = true),
    STRATEGY("array",
             "perf 6.12 to 7.3, in which a fork copies a sorted array and every 56-byte map",
             &array_storage),
    STRATEGY("array-shared", "a fork copies the array, and takes references to the maps",
             &array_shared_storage),
    STRATEGY("array-lent", "a fork shares the array too, and the first to write copies it",
             &array_lent_storage),
    STRATEGY("array-skip-exec", "as array-lent, and an exec drops the maps", &array_lent_storage,
             .drops_maps_at_exec = true));

const struct strategy *strategy_named(const char *name)
{
    return registry_find(&strategies, name);
}

/* One that has a storage of that name, whatever its policies. */
static const struct strategy *strategy_with_storage(const char *name, size_t length)
{
    registry_for_each(struct strategy, strategy, &strategies) {
        if (strlen(strategy->storage->name) == length && starts_with(name, strategy->storage->name))
            return strategy;
    }
    return NULL;
}

static const struct strategy *add(struct strategy strategy, struct error *error)
{
    struct strategy *added = heap_alloc(HEAP_ANALYSIS, sizeof *added);
    char *name = heap_copy_text(HEAP_ANALYSIS, strategy.name);
    *added = strategy;
    added->name = name;
    if (registry_add(&strategies, added, error))
        return added;
    heap_free_text(HEAP_ANALYSIS, name);
    heap_free(HEAP_ANALYSIS, added, sizeof *added);
    return NULL;
}

static bool *policy_at(struct strategy *strategy, const char *word)
{
    const struct {
        const char *name;
        bool *flag;
    } policies[] = {{"fork-always", &strategy->ignores_fork_exec_flag},
                    {"exec-drops", &strategy->drops_maps_at_exec},
                    {"exit-frees", &strategy->reclaims_exited}};
    for (size_t i = 0; i < LENGTH(policies); i++)
        if (strcspn(word, "+") == strlen(policies[i].name) && starts_with(word, policies[i].name))
            return policies[i].flag;
    return NULL;
}

static void explain_combinations(struct error *error)
{
    text_append(error->text, sizeof error->text, "; or join to a storage (");
    registry_for_each(struct strategy, strategy, &strategies) {
        const char *name = strategy->storage->name;
        if (strategy == strategy_with_storage(name, strlen(name)))
            text_append(error->text, sizeof error->text, "%s%s",
                        strategy == registry_at(&strategies, 0) ? "" : ", ", name);
    }
    text_append(error->text, sizeof error->text, ") with + any of " STRATEGY_POLICIES);
}

const struct strategy *strategy_choose(const char *name, struct error *error)
{
    if (strategy_named(name))
        return strategy_named(name);
    const struct strategy *base = strategy_with_storage(name, strcspn(name, "+"));
    struct strategy combined = {name, .summary = "a storage with the policies named"};
    for (const char *plus = name; base && (plus = strchr(plus + 1, '+'));) {
        bool *policy = policy_at(&combined, plus + 1);
        if (policy)
            *policy = true;
        else
            base = NULL;
    }
    if (!base) {
        registry_choose(&strategies, name, error);
        explain_combinations(error);
        return NULL;
    }
    combined.storage = base->storage;
    combined.is_of_perf_6_1 = base->is_of_perf_6_1;
    combined.plugin = base->plugin;
    return add(combined, error);
}

bool strategy_add_storage(const struct mapbench_storage *storage, const char *plugin,
                          struct error *error)
{
    const char *name = storage->name;
    if (strchr(name, '+') || strategy_with_storage(name, strlen(name)))
        return fail_input(error, "the name '%.100s' is taken, or has a + in it", name);
    return add((struct strategy){name, storage->summary ? storage->summary : "from a plug-in",
                                 storage, .plugin = plugin},
               error);
}

const struct strategy *strategy_reference(const struct strategy *strategy)
{
    return strategy_named(strategy->is_of_perf_6_1 ? "perf" : "array");
}

const struct strategy *strategy_of_perf(const char *version)
{
    if (strverscmp(version, "6.2") < 0)
        return STRATEGY_PERF;
    return strverscmp(version, "6.12") >= 0 ? strategy_named("array") : NULL;
}

bool strategy_is_exact(const struct strategy *strategy)
{
    return !strategy->ignores_fork_exec_flag && !strategy->drops_maps_at_exec;
}
