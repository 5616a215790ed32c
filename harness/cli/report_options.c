#include "cli/report_options.h"

#include "base/file.h"
#include "cli/commands.h"
#include "stacks/proto.h"

#include <stdlib.h>

#define DEFAULT_TRACE "perf.data"
#define DEFAULT_GRAPH_PERCENT 0.5
#define DIGITS "0123456789"

const struct registry graph_words = REGISTRY("part of a call graph's form", WORD("caller"),
                                             WORD("callee"), WORD("graph"), WORD("none"));

static const void *sort_alias(const char *word)
{
    return same_text(word, "symbol") ? &sort_columns[SORT_SYM] : NULL;
}

static struct task_ids read_ids(const struct arguments *arguments, const char *name)
{
    struct words words = option_words(arguments, name);
    struct task_ids ids = {0};
    array_for_each(char *, word, &words.list) {
        char *end;
        long id = strtol(*word, &end, 10);
        if (end == *word || *end || id < -1 || id > INT32_MAX)
            die_of_usage(arguments, "--%s takes numbers, not '%s'", name, *word);
        *array_push(HEAP_ANALYSIS, &ids.list) = (int32_t)id;
    }
    words_free(&words);
    return ids;
}

/* Seconds with up to nine decimals, which a double would round. Nothing at all is 0. */
static uint64_t read_time(const char **at)
{
    size_t whole = strspn(*at, DIGITS);
    uint64_t time = whole && whole <= 10 ? strtoull(*at, NULL, 10) : 0;
    *at += whole <= 10 ? whole : 0;
    *at += **at == '.';
    for (int place = 0; place < 9; place++)
        time = time * 10 + (**at >= '0' && **at <= '9' ? (uint64_t)(*(*at)++ - '0') : 0);
    return time;
}

static struct filter read_filter(const struct arguments *arguments)
{
    struct filter filter = {option_words(arguments, "comms"), option_words(arguments, "symbols"),
                            option_words(arguments, "dsos"), .pids = read_ids(arguments, "pid"),
                            .tids = read_ids(arguments, "tid")};
    const char *times = option_text(arguments, "time", ""), *at = times;
    filter.from_ns = read_time(&at);
    at += *at == ',';
    filter.until_ns = read_time(&at);
    if (*at || (filter.until_ns && filter.until_ns < filter.from_ns))
        die_of_usage(arguments,
                     "--time takes START,STOP in seconds, as perf script shows them, not '%s'",
                     times);
    return filter;
}

static void read_graph(struct report_request *request)
{
    const struct given_option *given = option_nth(request->arguments, "call-graph", 0);
    struct words words = {0};
    if (given)
        request->graph = request->format.is_inclusive ? GRAPH_OF_CALLEES : GRAPH_OF_CALLERS;
    if (given && given->values[0])
        words_split_list(&words, given->values[0]);
    array_for_each(char *, word, &words.list) {
        if (**word && !(*word)[strspn(*word, DIGITS ".")])
            request->graph_percent_limit = strtod(*word, NULL);
        else if (choose(&graph_words, *word) != choose(&graph_words, "graph"))
            request->graph = same_text(*word, "none")     ? GRAPH_NONE
                             : same_text(*word, "caller") ? GRAPH_OF_CALLEES
                                                          : GRAPH_OF_CALLERS;
    }
    words_free(&words);
}

static void check_together(const struct report_request *request)
{
    const struct arguments *arguments = request->arguments;
    bool asks_for_rows = request->format.as_tsv || request->format.is_inclusive || request->graph ||
                         option_flag(arguments, "sort") || option_flag(arguments, "percent-limit");
    if (request->folds && asks_for_rows)
        die_of_usage(arguments,
                     "--folded does not go with --tsv, --sort, --percent-limit, --children or -g");
    if (request->graph && request->format.as_tsv)
        die_of_usage(arguments, "-g does not go with --tsv");
    if (request->graph == GRAPH_OF_CALLEES && !request->format.is_inclusive)
        die_of_usage(arguments, "-g caller shows what each row calls, so it needs --children");
    if (option_flag(arguments, "children") && option_flag(arguments, "no-children"))
        die_of_usage(arguments, "--children and --no-children do not go together");
    if (option_flag(arguments, "inline") && option_flag(arguments, "no-inline"))
        die_of_usage(arguments, "--inline and --no-inline do not go together");
    if (arguments->operands.count && option_flag(arguments, "input"))
        die_of_usage(arguments, "the trace is given twice, with -i and without");
    if (request->pprof)
        claim_output(arguments, request->pprof, &pprof_profile);
    if (request->pprof && file_is_same(request->pprof, request->trace))
        die_with(ERROR_INPUT, "writing %s would destroy the input", request->pprof);
}

struct report_request report_request_read(const struct arguments *arguments)
{
    struct report_request request = {
        .arguments = arguments,
        .trace = arguments->operands.count ? arguments->operands.items[0]
                                           : option_text(arguments, "input", DEFAULT_TRACE),
        .options.filter = read_filter(arguments),
        .format = {option_choices_or(arguments, "sort", "comm,dso,sym", sort_alias),
                   option_real(arguments, "percent-limit", 0, 100), option_flag(arguments, "tsv"),
                   option_flag(arguments, "children")},
        .graph_percent_limit = DEFAULT_GRAPH_PERCENT,
        .max_stack = (uint32_t)option_number(arguments, "max-stack", 0, 1, UINT32_MAX),
        .folds = option_flag(arguments, "folded"),
        .pprof = option_text(arguments, "pprof", NULL),
    };
    for (size_t key = 0; key < SORT_KEYS; key++)
        request.options.by[key] = choices_have(&request.format.keys, &sort_columns[key]);
    read_graph(&request);
    check_together(&request);
    return request;
}

void report_request_free(struct report_request *request)
{
    filter_free(&request->options.filter);
    choices_free(&request->format.keys);
}
