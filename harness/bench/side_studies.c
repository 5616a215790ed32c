/* The parts of a default bench that ask something other than which strategy is smallest. */
#include "base/notice.h"
#include "bench/bench.h"
#include "bench/replays.h"
#include "elf/startup_cost.h"
#include "process/resources.h"
#include "workloads/synth.h"

#include <inttypes.h>

enum {
    SWEEP_POINTS = 4,
    SWEEP_FORKS = 250,
    SWEEP_MAPS = 100,
    SWEEP_SAMPLES = 2000
};

bool bench_synthesize(const struct bench *bench, const char *name, const struct shape *shape,
                      struct shape_size size, struct trace_input *input, struct error *error)
{
    struct folder *folder = &bench->study->folder;
    struct synth_request request = {.shape = shape, .size = size, .seed = SYNTH_DEFAULT_SEED};
    *input = (struct trace_input){.no_symbols = bench->symbols.disabled};
    return folder_claim(folder, path_of("workloads/%s.data", name).text, &input->path, error) &&
           folder_claim(folder, path_of("workloads/%s.data.symfs", name).text, &input->symfs,
                        error) &&
           folder_claim(folder, path_of("workloads/%s.data.kallsyms", name).text, &input->kallsyms,
                        error) &&
           synth_write(&request, input->path.text, error);
}

static bool measure_point(const struct bench *bench, const char *axis, uint64_t x,
                          struct shape_size size, struct error *error)
{
    struct path name = path_of("growth-%s-%" PRIu64, axis, x);
    struct trace_input input;
    if (!bench_synthesize(bench, name.text, registry_find(&shapes, "prefork"), size, &input, error))
        return false;
    choices_for_each(struct strategy, strategy, &bench->strategies) {
        struct job job = {&input, strategy, .allocator = bench->allocators.list.items[0]};
        struct outcome survey;
        progress("%s: %s", name.text, strategy->name);
        struct result *result = replays_measure(bench->study, name.text, &job, 1, &survey, error);
        if (!result)
            return false;
        result->sweep.axis = axis;
        result->sweep.forks = size.forks;
        result->sweep.maps = size.maps;
    }
    return true;
}

bool bench_growth(const struct bench *bench, const struct workload *workload, struct error *error)
{
    (void)workload;
    for (unsigned i = 0; i < SWEEP_POINTS; i++) {
        uint64_t forks = (uint64_t)SWEEP_FORKS << i, maps = (uint64_t)SWEEP_MAPS << i;
        if (!measure_point(bench, "forks", forks,
                           (struct shape_size){forks, (uint64_t)2 * SWEEP_MAPS, SWEEP_SAMPLES},
                           error) ||
            !measure_point(bench, "maps", maps,
                           (struct shape_size){(uint64_t)2 * SWEEP_FORKS, maps, SWEEP_SAMPLES},
                           error))
            return false;
    }
    return true;
}

bool bench_buildids(const struct bench *bench, const struct workload *workload, struct error *error)
{
    (void)workload;
    const struct shape *shape = registry_find(&shapes, "shell");
    struct trace_input input;
    if (!bench_synthesize(bench, shape->name, shape, shape->size, &input, error))
        return false;
    registry_for_each(struct buildid_method, method, &buildid_methods) {
        /* perf's own strategy, because the question is what perf record's pass costs. */
        struct job job = {&input, STRATEGY_PERF, bench->allocators.list.items[0], .method = method};
        struct outcome survey;
        if (!replays_measure(bench->study, shape->name, &job, bench->runs, &survey, error))
            return false;
    }
    return true;
}

bool bench_relocations(const struct bench *bench, const struct workload *workload,
                       struct error *error)
{
    (void)workload;
    static const char *const variants[] = {"pointers", "relr", "offsets"};
    const char *first = NULL;
    for (size_t i = 0; i < LENGTH(variants); i++) {
        struct path program;
        struct result *result = results_add(&bench->study->results, "elf",
                                            path_of("string-table/%s", variants[i]).text);
        result->workload = "string-table";
        result->command = "mapbench bench --workload relocations";
        result->reference = first;
        first = first ? first : result->name;
        if (!resource_find(path_of("workloads/string-table-%s", variants[i]).text, &program,
                           error) ||
            !startup_cost_describe(result, program.text, error))
            return false;
        /* Not every machine has hardware breakpoints, and the prediction stands without them. */
        struct error obstacle;
        if (!startup_cost_measure(result, program.text, &obstacle))
            warn("dirty pages are predicted but not measured: %s", obstacle.text);
    }
    return true;
}
