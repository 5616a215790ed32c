/* pprof's own table of a profile, from whichever pprof is installed. It also checks our total. */
#pragma once

#include "profile/namer.h"

struct pprof {
    const char *command; /* as a user would type it; NULL if there is none */
    bool reads_proto;    /* Go's does; the Perl scripts read their allocator's dumps */
};

/* `script` is the Perl script for a profile's native dump, or NULL if it has none. */
struct pprof pprof_find(const char *script);

struct pprof_job {
    struct pprof pprof;
    const struct named_profile *named;
    const char *dump, *proto, *top; /* paths; the last is written */
    bool is_sampled;
};

/* Fails if pprof's total is not the profile's. */
bool pprof_write_top(const struct pprof_job *job, struct error *error);
