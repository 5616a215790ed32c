/* What an invocation has found, as typed data. Only results/json.h knows how it is written. */
#pragma once

#include "base/timeline.h"
#include "base/words.h"
#include "results/metrics.h"

struct figure {
    bool is_known;
    double value; /* exact for counts below 2^53 */
    ARRAY(double) runs;
};

/* The tables that a result may have beside its metrics. results/json.c names their columns. */
enum listing {
    LISTING_SEGMENTS,  /* name; bytes, relocations, dirty pages */
    LISTING_SECTIONS,  /* the same */
    LISTING_SYMBOLS,   /* name, section; bytes, relocations, dirty pages, percent of section */
    LISTING_MAPPINGS,  /* name, permissions; bytes, dirty pages */
    LISTING_FILES,     /* build-id, path; bytes */
    LISTING_PARENTS,   /* name; forks, maps */
    LISTING_BINARIES,  /* name; symbols, bytes */
    LISTING_PROGRAMS,  /* name; processes, peak RSS, peak heap, CPU seconds */
    LISTING_UNCOUNTED, /* program, reason; processes, the most that one can have held */
    LISTING_REMEDIES,  /* command, what it gives up, the kind of bound; bytes */
    LISTING_ROLES, /* name, kind; processes, private and inherited bytes, and those of one more */
    LISTING_SITES, /* function, file, callers, their lines; line, bytes */
    LISTINGS
};

#define UNKNOWN_NUMBER (-1)

struct listed_row {
    const char *texts[4]; /* NULL is left out */
    double numbers[4];    /* and so is UNKNOWN_NUMBER */
};

struct listed_rows {
    bool is_present; /* even if empty */
    ARRAY(struct listed_row) rows;
};

struct named_bytes {
    const char *name;
    uint64_t bytes;
};

struct ranking {
    ARRAY(struct named_bytes) rows; /* largest first */
};

struct named_text {
    const char *name, *text;
};

struct dictionary {
    ARRAY(struct named_text) entries;
};

/* A heap profile's files, under the output folder, and its summary. */
struct profile {
    const char *profiler, *pprof, *program;
    const char *dump, *proto, *folded, *top;
    const char *scope, *moment; /* the second is NULL for the peak */
    double seconds;             /* that a growth took */
    bool is_sampled, is_stripped, is_of_holders;
    uint64_t total_bytes;
    struct ranking functions, callers, stacks;
    bool has_pages; /* and so the next three */
    struct ranking copied_by, copied_from, data_symbols;
    struct listed_rows sites;
    struct dictionary unnamed; /* by module: what would name its functions */
};

/* The name of the row that stands for all that were left out of a list. */
#define SMALLER_ONES "(smaller ones)"

/* Amounts are negative only in a server's growth. */
struct holder_row {
    const char *kind, *function, *file;
    const char *mapping; /* a label, where there is no function */
    uint32_t line;
    uint32_t depth; /* if not 0, it is a caller of the nearest row before it that is less deep */
    int64_t bytes, blocks, returnable_bytes;
    bool is_sampled; /* so those are estimates */
};

struct holder_rows {
    bool is_present;
    ARRAY(struct holder_row) list;
};

enum holder_moment {
    HOLDERS_AT_PEAK,
    HOLDERS_AT_END,
    HOLDERS_GROWTH,
    HOLDER_MOMENTS
};

enum answer {
    ANSWER_UNASKED,
    ANSWER_YES,
    ANSWER_NO
};

struct saving_field {
    const char *name; /* or NULL */
    uint64_t offset, bytes;
};

/* What is 0 does not apply to its kind. docs/results.md says what each is. */
struct saving_row {
    const char *kind, *function, *file;
    const char *mapping; /* a label, where there is no function */
    const char *type;
    uint64_t line, bytes, blocks, least_block_bytes, most_block_bytes;
    uint64_t repeats, indirect_repeats, followed, written;
    uint64_t constant_bytes, tail_bytes, fitting_bytes, returnable_bytes, copied_bytes, processes;
    enum answer are_zero;
    ARRAY(struct saving_field) fields;
};

struct savings {
    uint64_t footprint_bytes; /* when they were looked for; 0 if they were not */
    uint64_t heap_bytes, opaque_bytes;
    const char *proto, *folded;
    struct dictionary unnamed;     /* as in a profile */
    ARRAY(struct saving_row) rows; /* largest first */
};

struct curve {
    const char *unit; /* NULL if there is no curve */
    struct timeline points;
    uint64_t run; /* that it is from, counted from 1; 0 if every run has the same */
};

struct part_curve {
    const char *name;
    uint64_t bytes; /* at the peak */
    struct curve curve;
};

/* One run's footprint. */
struct breakdown {
    uint64_t peak_bytes;
    uint64_t needed_bytes; /* with the pages of files in use */
    struct part_curve parts[7];
    struct listed_rows roles;
    struct named_bytes largest; /* process at the peak, by its command; or without a name */
};

/* Texts are NULL or last as long as the result: see result_keep. */
struct result {
    const char *name, *kind;
    const char *workload, *strategy, *summary, *allocator, *method, *label;
    const char *command, *repeat, *reference, *commit, *subject;
    const char *attribution, *first_difference, *predicted_for, *largest_cost, *not_predicted;
    const char *unfinished; /* why the figures may be too low */
    const char *trace_path;
    uint64_t trace_hash;
    enum answer is_partial, is_synthetic, is_exact, is_stripped, same_output;
    struct {
        const char *axis;
        uint64_t forks, maps;
    } sweep;
    struct {
        const char *answer, *hidden_in;
        size_t yes, no; /* the runs that said so */
    } leak;
    struct figure figures[METRIC_END];
    struct dictionary missing;  /* by metric: why it is absent */
    struct dictionary at_least; /* by metric: why it is only a lower bound */
    struct dictionary at_most;  /* likewise, an upper one */
    const char *disturbed;      /* how being watched changed what it did, or NULL */
    struct dictionary settings; /* that were in force */
    struct ranking counters;    /* a plug-in's, in its own order */
    struct curve heap_curve, rss_curve;
    ARRAY(struct breakdown) breakdowns; /* by run */
    size_t shown_breakdown;
    struct listed_rows listings[LISTINGS];
    ARRAY(struct profile) profiles;
    struct holder_rows holders[HOLDER_MOMENTS];
    struct savings savings;
    struct dictionary unadapted; /* by runtime: why its own functions are not named */
    struct words wrappers;       /* that its profiles skip, beyond the usual ones */
    const char *died;            /* how, if the command did */
    struct words kept;
};

struct results {
    ARRAY(struct result *) list;
    const char *command;
    const char *folder;     /* that profiles lie under, or NULL */
    const char *incomplete; /* why the invocation did not finish, or NULL */
    const char *first_regression;
    struct dictionary other_suspects; /* skipped commits that may be the first, with subjects */
    struct dictionary versions;
    struct words kept;
};

/* `line` is the command line, up to a NULL. */
struct results results_new(const char *const *line);
void results_free(struct results *results);
void results_note_version(struct results *results, const char *what, const char *version);

/* The result belongs to `results`, and never moves. A name that is taken gets a number. */
struct result *results_add(struct results *results, const char *kind, const char *name);

/* Forgets all but the first `count`. */
void results_truncate(struct results *results, size_t count);

void results_note_suspect(struct results *results, const char *commit, const char *subject);

/* A copy that lasts as long as the result; NULL for NULL. */
const char *result_keep(struct result *result, const char *text);

/* For a metric that has only one value. */
void result_set(struct result *result, enum metric metric, uint64_t value);
void result_set_real(struct result *result, enum metric metric, double value);

/* Adds one run's value, and reduces the metric again. */
void result_add_run(struct result *result, enum metric metric, uint64_t value);
void result_add_real_run(struct result *result, enum metric metric, double value);

/* Forgets the metric, for good: a median of only some runs would mislead. */
void result_leave_out(struct result *result, enum metric metric, const char *reason);

/* These copy the texts. */
void result_list(struct result *result, struct listed_rows *listing, struct listed_row row);
void result_define(struct result *result, struct dictionary *dictionary, const char *name,
                   const char *text);

bool dictionary_has(const struct dictionary *dictionary, const char *name);

/* 0 if it is unknown. */
static inline uint64_t result_count(const struct result *result, enum metric metric)
{
    return (uint64_t)result->figures[metric].value;
}

static inline enum answer answer_of(bool yes)
{
    return yes ? ANSWER_YES : ANSWER_NO;
}
