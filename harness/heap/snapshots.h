/* The moments at which a command's heap is taken by stack, from its processes' journals. */
#pragma once

#include "allocators/probe/ledger.h"
#include "heap/milestones.h"
#include "profile/raw_profile.h"

enum snapshot {
    SNAPSHOT_PEAK,   /* of the largest process */
    SNAPSHOT_TREE,   /* all processes, at the peak of their sum */
    SNAPSHOT_END,    /* of the largest process, as the command ends or before it is stopped */
    SNAPSHOT_GROWTH, /* of all processes, from the end of a server's start-up until then */
    SNAPSHOTS
};

/* All zero but the first three is ready. */
struct snapshots {
    struct ledger *ledger;
    int fd;
    struct raw_profile *taken; /* SNAPSHOTS of them, which the caller frees */
    uint64_t peak_bytes;       /* of the process whose stacks are kept */
    uint64_t tree_peak_bytes;  /* that the tree's was taken at */
    struct milestones milestones;
    struct raw_profile along_the_way[MILESTONES];
    double final_seconds; /* 0 until then */
};

/* Keeps its stacks if it is the largest process so far, and returns its peak. */
uint64_t snapshots_take_peak(struct snapshots *snapshots, const struct account *account);
void snapshots_take_end(struct snapshots *snapshots);

/* Adds the modules that the probe's frames lie in. */
void snapshots_list_modules(const struct snapshots *snapshots, struct raw_profile *profile);

/* Keeps its part of the tree's peak, and frees its journal. */
void snapshots_close_journal(struct snapshots *snapshots, const struct account *account);

/* For a server. `seconds` are since its start. */
void snapshots_tick(struct snapshots *snapshots, double seconds, double load_seconds);
void snapshots_final(struct snapshots *snapshots, double seconds);

/* Growth counts from the snapshot nearest to halfway between `ready_seconds` and the end. */
void snapshots_finish(struct snapshots *snapshots, uint64_t peak_bytes, double ready_seconds);
