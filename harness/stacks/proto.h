/* pprof's own format, profile.proto: symbolized, so that it needs no binary, and gzipped. */
#pragma once

#include "base/output.h"
#include "stacks/call_tree.h"

bool proto_save(const struct call_tree *tree, const char *path, struct error *error);

extern const struct output_kind pprof_profile;
