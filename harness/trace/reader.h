/* Reads any perf.data as a sequence of events. To read one twice, open it twice. */
#pragma once

#include "trace/header.h"
#include "trace/plain.h"

struct reader;

enum reader_order {
    ORDER_OF_FILE,
    /*
     * As perf delivers them. Untimed records overtake queued ones; a round marker releases what
     * is no newer than the newest record at the marker before it:
     *
     *     read:      3 1 | 2 5 | 4 6 |     end
     *     delivered:     |     1 2 3 4 5   6
     */
    ORDER_OF_PERF,
};

/* `path` is a file, a directory or "-", and must outlive the reader. Errors name it. */
struct reader *reader_open(const char *path, enum reader_order order, struct error *error);
void reader_close(struct reader *reader);

/* Call it before the first event. Afterwards reader_next_plain may have something to give. */
void reader_let_samples_overtake(struct reader *reader);

/* A short cut to try before reader_next: samples that overtake only other plain samples. They last
 * until the next call of either. */
struct plain_samples reader_next_plain(struct reader *reader);

/*
 * The event lasts until the next call. Damage is no error: it ends the file in which it lies,
 * and shows in the stats. Round markers and compressed records do not appear themselves.
 */
enum step reader_next(struct reader *reader, struct event *event, struct error *error);

/* The next piece of what follows the latest AUXTRACE or TRACING_DATA record, or 0. */
size_t reader_payload(struct reader *reader, const unsigned char **bytes);

/* In pipe mode the header fills in as records arrive. */
const struct header *reader_header(const struct reader *reader);
const struct trace_stats *reader_stats(const struct reader *reader);

/* The input that holds the header. Reading from it ends the reading of events. */
struct source *reader_source(const struct reader *reader);

/* How far reading has come, from 0 to 1, or -1 if the size is unknown. */
double reader_progress(const struct reader *reader);

/* Identifies the stored bytes. For a pipe, call it after the last event. */
uint64_t reader_hash(const struct reader *reader);
