/* What the commands that read a trace have in common. */
#pragma once

#include "analysis/symbolizer.h"
#include "cli/options.h"
#include "cli/resources.h"

/* A trace, and where its symbols are. Plain data; an empty path means none. */
struct trace_input {
    struct path path, symfs, kallsyms;
    bool no_symbols;
    bool is_cut_copy; /* of a pipe whose compression was damaged, which the copy may not show */
};

/* Takes the symbol options, else whatever synth has written beside the trace. */
struct trace_input trace_input_for(const struct arguments *arguments, const char *path);

/* Links the symbols that synth wrote for `trace`, if any, beside a copy of it. */
void trace_share_symbols(const char *trace, const char *copy);

/* Borrows from `input`. */
struct symbol_options trace_symbol_options(const struct trace_input *input);

bool trace_is_pipe(const char *path);

/* Decompresses, or drains, the trace into `fd`. False if its compression is damaged. */
bool trace_unpack(const char *path, int fd);

/* Replaces a pipe with a nameless copy that can be read many times. */
void trace_make_rereadable(struct trace_input *input);

/* The trace's file name without the usual endings. */
struct path trace_label(const char *path);

/* `forgotten_samples` is the reaper's count. `mismatches` may be NULL. */
void warn_about_trace(const char *path, const struct trace_stats *stats, uint64_t forgotten_samples,
                      const struct mismatches *mismatches);

/* The counts that every result of a trace has. */
void result_set_counts(json_t *result, const struct trace_stats *stats);

/* The version of the perf in PATH, such as "6.1.195", or "". */
struct short_text installed_perf_version(void);
