#include "symbols/perf_map_file.h"
#include "tests/fuzz/symtab_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_loader(perf_map_file_load, data, size);
    return 0;
}
