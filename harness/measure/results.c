#include "measure/results.h"

#include "base/heap.h"
#include "base/sort.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    SCHEMA = 1
};

struct text_stream {
    FILE *file;
    char *text;
    size_t size;
};

static void stream_open(struct text_stream *stream)
{
    stream->file = heap_checked(open_memstream(&stream->text, &stream->size));
}

static json_t *stream_finish(struct text_stream *stream, json_t *(*convert)(const char *))
{
    fclose(stream->file);
    json_t *string = convert(stream->text);
    free(stream->text);
    return string;
}

json_t *json_name(const char *text)
{
    struct text_stream stream;
    stream_open(&stream);
    text_write_name(stream.file, text, "");
    return stream_finish(&stream, json_string);
}

void json_set_name(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_name(text));
}

json_t *json_command(const char *const *words)
{
    struct text_stream stream;
    stream_open(&stream);
    for (const char *const *word = words; *word; word++) {
        fputs(word == words ? "" : " ", stream.file);
        text_write_shell_word(stream.file, *word);
    }
    return stream_finish(&stream, json_name);
}

static json_t *member(json_t *object, const char *key, json_t *(*create)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, create());
    return json_object_get(object, key);
}

void json_append_to(json_t *object, const char *key, json_t *item)
{
    json_array_append_new(member(object, key, json_array), item);
}

static json_t *cpu_model(void)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256] = "";
    while (file && fgets(line, sizeof line, file) && !starts_with(line, "model name"))
        ;
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = '\0';
    const char *value = starts_with(line, "model name") ? strstr(line, ": ") : NULL;
    return json_name(value ? value + 2 : "unknown");
}

json_t *results_new(const char *version, const char *const *command)
{
    struct utsname system = {0};
    uname(&system);
    json_t *results = json_pack(
        "{s:i, s:{s:o, s:o, s:o, s:i, s:o, s:{s:s, s:s}}, s:[]}", "schema", SCHEMA, "environment",
        "kernel", json_name(system.release), "architecture", json_name(system.machine), "cpu",
        cpu_model(), "cpus", (int)sysconf(_SC_NPROCESSORS_ONLN), "command", json_command(command),
        "versions", "mapbench", version, "compiler", __VERSION__, "results");
    return heap_checked(results);
}

void results_note_version(json_t *results, const char *what, const char *version)
{
    json_set_name(json_object_get(json_object_get(results, "environment"), "versions"), what,
                  version);
}

static bool is_taken(const json_t *list, const json_t *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_object_get(json_array_get(list, i), "name"), name))
            return true;
    return false;
}

json_t *results_add(json_t *results, const char *kind, const char *name)
{
    json_t *list = json_object_get(results, "results");
    json_t *plain = json_name(name), *unique = json_incref(plain);
    for (int number = 2; is_taken(list, unique); number++) {
        json_decref(unique);
        unique = json_sprintf("%s #%d", json_string_value(plain), number);
    }
    json_decref(plain);
    json_t *result = json_pack("{s:o, s:s, s:{}}", "name", unique, "kind", kind, "metrics");
    json_array_append_new(list, result);
    return result;
}

static json_t *json_count(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

void result_set(json_t *result, const char *metric, uint64_t value)
{
    json_object_set_new(json_object_get(result, "metrics"), metric, json_count(value));
}

void result_set_real(json_t *result, const char *metric, double value)
{
    json_object_set_new(json_object_get(result, "metrics"), metric, json_real(value));
}

static int by_value(const void *a, const void *b, void *context)
{
    (void)context;
    return ORDER(*(const double *)a, *(const double *)b);
}

/* Returns the new median. */
static double add_run(json_t *result, const char *metric, json_t *value)
{
    json_t *runs = member(member(result, "runs", json_object), metric, json_array);
    json_array_append_new(runs, value);
    size_t count = json_array_size(runs);
    double *values = heap_alloc(HEAP_ANALYSIS, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = json_number_value(json_array_get(runs, i));
    sort(values, count, sizeof *values, by_value, NULL);
    double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    heap_free(HEAP_ANALYSIS, values, count * sizeof *values);
    return median;
}

void result_add_run(json_t *result, const char *metric, uint64_t value)
{
    result_set(result, metric, (uint64_t)add_run(result, metric, json_count(value)));
}

void result_add_seconds(json_t *result, const char *metric, double seconds)
{
    result_set_real(result, metric, add_run(result, metric, json_real(seconds)));
}

void result_set_timeline(json_t *result, const char *name, const char *unit,
                         const struct timeline *timeline)
{
    json_t *curve = json_pack("{s:s, s:I, s:[]}", "unit", unit, "step",
                              (json_int_t)1 << timeline->shift, "bytes");
    for (unsigned i = 0; i < timeline->count; i++)
        json_append_to(curve, "bytes", json_count(timeline->values[i]));
    json_object_set_new(member(result, "timelines", json_object), name, curve);
}

void result_set_trace(json_t *result, const char *path, uint64_t hash, bool is_partial)
{
    json_object_set_new(result, "trace",
                        json_pack("{s:o, s:o}", "path", json_name(path), "xxh64",
                                  json_sprintf("%016" PRIx64, hash)));
    json_object_set_new(result, "partial", json_boolean(is_partial));
}

void results_print(const json_t *results, FILE *file)
{
    json_dumpf(results, file, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    fputc('\n', file);
}
