#include "bench/bench.h"

#include "base/notice.h"
#include "base/output.h"
#include "bench/verify.h"
#include "process/resources.h"
#include "trace/unpack.h"

enum {
    LABEL_MAX = 90 /* leaves room for a number in a path_safe_name */
};

/* A plain copy keeps the decompressor's window out of the heap, and stock perf can read it. */
static bool unpack(const struct bench *bench, const char *workload, struct trace_input *input,
                   struct error *error)
{
    struct path packed = input->path,
                name = path_of("workloads/%s.unpacked.data", path_safe_name(workload).text);
    struct output output = {0};
    bool is_cut;
    bool unpacked =
        folder_claim(&bench->study->folder, name.text, &input->path, error) &&
        output_open(&output, input->path.text, error) &&
        trace_unpack(packed.text, output.sink.fd, &is_cut, error) &&
        (!is_cut || fail_measurement(error, "%s is partial; use replay to measure what there is",
                                     packed.text)) &&
        output_commit(&output, error);
    output_abandon(&output);
    return unpacked;
}

static bool bench_recording(const struct bench *bench, const char *workload, const char *path,
                            struct error *error)
{
    struct trace_input input;
    bool is_packed;
    return input_find(&input, path, &bench->symbols, error) &&
           trace_needs_unpacking(path, &is_packed, error) &&
           (!is_packed || unpack(bench, workload, &input, error)) &&
           bench_matrix(bench, workload, &input, error);
}

static bool bench_shape(const struct bench *bench, const struct workload *workload,
                        struct error *error)
{
    struct trace_input input;
    return bench_synthesize(bench, workload->name, workload->shape, workload->shape->size, &input,
                            error) &&
           bench_matrix(bench, workload->name, &input, error);
}

static bool bench_shipped(const struct bench *bench, const struct workload *workload,
                          struct error *error)
{
    struct path path;
    return resource_find(path_of("workloads/%s.data.zst", workload->name).text, &path, error) &&
           bench_recording(bench, workload->name, path.text, error);
}

struct registry workloads = {.what = "workload"};

void workloads_register(void)
{
    static const struct workload others[] = {{"kernel-build", .run = bench_shipped},
                                             {"growth", .run = bench_growth},
                                             {"buildids", .run = bench_buildids},
                                             {"relocations", .run = bench_relocations}};
    struct error unused;
    registry_for_each(struct shape, shape, &shapes) {
        struct workload *workload = heap_new(HEAP_ANALYSIS, struct workload);
        *workload = (struct workload){shape->name, bench_shape, shape};
        registry_add(&workloads, workload, &unused);
    }
    for (size_t i = 0; i < LENGTH(others); i++)
        registry_add(&workloads, &others[i], &unused);
}

struct choices bench_strategies(const struct choices *asked)
{
    struct choices chosen = {0};
    registry_for_each(struct strategy, strategy, &strategies) {
        bool is_needed = strategy == STRATEGY_PERF;
        choices_for_each(struct strategy, wanted, asked)
            is_needed |= strategy == wanted || strategy == strategy_reference(wanted);
        if (is_needed)
            choices_add(&chosen, strategy);
    }
    return chosen;
}

bool bench_verify(const struct bench *bench, struct error *error)
{
    choices_for_each(struct strategy, strategy, &bench->strategies) {
        progress("verifying %s", strategy->name);
        if (!verify_before_measuring(strategy, error))
            return false;
    }
    return true;
}

bool bench_workloads(const struct bench *bench, const struct choices *chosen, struct error *error)
{
    size_t number = 0;
    choices_for_each(struct workload, workload, chosen) {
        note("[%zu/%zu] %s", ++number, chosen->list.count, workload->name);
        if (!workload->run(bench, workload, error))
            return false;
    }
    return true;
}

/* Two traces must share neither a name nor, through it, their files in the output folder. */
static struct path unused_label(struct words *used, const char *const *traces, size_t count,
                                const char *trace)
{
    struct path plain = input_label(trace);
    size_t namesakes = 0;
    for (size_t i = 0; i < count; i++)
        namesakes += same_text(input_label(traces[i]).text, plain.text);
    if (namesakes > 1)
        plain = path_safe_name(trace + strlen(trace) - MIN(strlen(trace), LABEL_MAX));
    struct path label = plain;
    for (size_t number = 2; words_contain(used, path_safe_name(label.text).text); number++)
        label = path_of("%.*s-%zu", LABEL_MAX, plain.text, number);
    words_add(used, path_safe_name(label.text).text);
    return label;
}

bool bench_traces(const struct bench *bench, const char *const *traces, size_t count,
                  struct error *error)
{
    struct words used = {0};
    bool done = true, is_packed;
    /* Better to hear of a mistyped last trace now than after the others. */
    for (size_t i = 0; done && i < count; i++)
        done = trace_needs_unpacking(traces[i], &is_packed, error);
    for (size_t i = 0; done && i < count; i++) {
        struct path label = unused_label(&used, traces, count, traces[i]);
        note("[%zu/%zu] %s", i + 1, count, label.text);
        done = bench_recording(bench, label.text, traces[i], error);
    }
    words_free(&used);
    return done;
}
