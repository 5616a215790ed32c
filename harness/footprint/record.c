#include "footprint/record.h"

bool footprint_record_add(struct footprint_record *record, const struct reading *reading,
                          double seconds, bool is_past_final)
{
    uint64_t bytes = footprint_total(&reading->footprint);
    footprint_timeline_add(&record->timeline, (uint64_t)(seconds * 1000), &reading->footprint);
    if (!is_past_final)
        trend_add(&record->growth, seconds, (double)bytes);
    if (reading->proportional.bytes > record->peak.proportional.bytes)
        record->peak.proportional = reading->proportional;
    if (bytes <= footprint_total(&record->peak.footprint))
        return false;
    record->peak.footprint = reading->footprint;
    return true;
}

void footprint_record_free(struct footprint_record *record)
{
    array_free(HEAP_ANALYSIS, &record->roles);
}
