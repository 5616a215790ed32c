/* A trace that a user named, and where its symbols are. */
#pragma once

#include "base/output.h"
#include "base/path.h"
#include "replay/replay.h"

/* Plain data; an empty path means none. */
struct trace_input {
    struct path path, symfs, kallsyms;
    bool no_symbols;
    bool is_cut_copy; /* of a pipe whose compression was damaged, which the copy may not show */
};

/* Where `given` names no symbols, takes whatever synth has written beside the trace. */
bool input_find(struct trace_input *input, const char *path, const struct symbol_options *given,
                struct error *error);

/* Borrows from `input`. */
struct symbol_options input_symbol_options(const struct trace_input *input);

/* Replaces a pipe with a nameless copy that can be read many times. */
bool input_make_rereadable(struct trace_input *input, struct error *error);

/* Whether synth wrote it. A pipe cannot be looked into, and counts as a recording. */
bool input_is_synthetic(const char *path);
extern const struct output_kind synthetic_trace;

/* Links the symbols that synth wrote for `trace`, if any, beside a copy of it. */
void input_share_symbols(const char *trace, const char *copy);

/* The trace's file name without the usual endings. */
struct path input_label(const char *path);
