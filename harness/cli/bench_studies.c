/* The parts of a default bench that ask something other than which strategy is smallest. */
#include "base/file.h"
#include "cli/bench.h"
#include "measure/footprint.h"
#include "workloads/synth.h"

#include <inttypes.h>

enum {
    SWEEP_POINTS = 4,
    SWEEP_FORKS = 250,
    SWEEP_MAPS = 100,
    SWEEP_SAMPLES = 2000
};

struct trace_input bench_synthesize(const struct bench *bench, const char *name,
                                    const struct shape *shape, struct shape_size size)
{
    struct error error;
    struct path folder = path_of("%s/workloads", bench->folder),
                path = path_of("%s/%s.data", folder.text, name);
    struct synth_request request = {.shape = shape, .size = size, .seed = SYNTH_DEFAULT_SEED};
    must(file_make_folder(folder.text, &error) && synth_write(&request, path.text, &error), &error);
    return (struct trace_input){
        .path = path,
        .symfs = path_of("%s.symfs", path.text),
        .kallsyms = path_of("%s.kallsyms", path.text),
        .no_symbols = option_flag(bench->arguments, "no-symbols"),
    };
}

static const struct shape *shape_named(const char *name)
{
    const struct shape *shape = shapes;
    while (!same_text(shape->name, name))
        shape++;
    return shape;
}

static const struct allocator *first_allocator(const struct bench *bench)
{
    return allocators[bench->allocators.positions[0]];
}

static void measure_point(const struct bench *bench, const char *axis, uint64_t x,
                          struct shape_size size)
{
    struct path name = path_of("growth-%s-%" PRIu64, axis, x);
    struct trace_input input = bench_synthesize(bench, name.text, shape_named("prefork"), size);
    for (size_t s = 0; s < bench->strategies.count; s++) {
        struct job job =
            job_new(&input, &strategies[bench->strategies.positions[s]], first_allocator(bench));
        struct outcome survey;
        progress("%s: %s", name.text, job.strategy);
        json_t *result = job_measure(bench->results, name.text, &job, 1, &survey);
        json_object_set_new(result, "sweep",
                            json_pack("{s:s, s:I, s:I}", "axis", axis, "forks",
                                      (json_int_t)size.forks, "maps", (json_int_t)size.maps));
    }
}

void bench_growth(const struct bench *bench)
{
    for (unsigned i = 0; i < SWEEP_POINTS; i++) {
        uint64_t forks = (uint64_t)SWEEP_FORKS << i, maps = (uint64_t)SWEEP_MAPS << i;
        measure_point(bench, "forks", forks,
                      (struct shape_size){forks, (uint64_t)2 * SWEEP_MAPS, SWEEP_SAMPLES});
        measure_point(bench, "maps", maps,
                      (struct shape_size){(uint64_t)2 * SWEEP_FORKS, maps, SWEEP_SAMPLES});
    }
}

void bench_buildids(const struct bench *bench)
{
    const struct shape *shape = shape_named("shell");
    struct trace_input input = bench_synthesize(bench, shape->name, shape, shape->size);
    /* The reference strategy, because the question is what perf record's own pass costs. */
    struct job job = job_new(&input, STRATEGY_REFERENCE, first_allocator(bench));
    job.lists_build_ids = true;
    for (job.method = 0; job.method < METHOD_COUNT; job.method++) {
        struct outcome survey;
        job_measure(bench->results, shape->name, &job, bench->runs, &survey);
    }
}

void bench_relocations(const struct bench *bench)
{
    static const char *const variants[] = {"pointers", "relr", "offsets"};
    json_t *first = NULL;
    for (size_t i = 0; i < LENGTH(variants); i++) {
        struct error error;
        struct path program = resource(path_of("workloads/string-table-%s", variants[i]).text);
        json_t *result =
            results_add(bench->results, "elf", path_of("string-table/%s", variants[i]).text);
        json_set_name(result, "workload", "string-table");
        json_set_name(result, "command", "mapbench bench --workload relocations");
        must(footprint_describe(result, program.text, &error), &error);
        /* Not every machine has hardware breakpoints, and the prediction stands without them. */
        if (!footprint_measure(result, program.text, &error))
            warn("dirty pages are predicted but not measured: %s", error.text);
        if (first)
            json_object_set(result, "reference", json_object_get(first, "name"));
        else
            first = result;
    }
}
