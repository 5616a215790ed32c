/* Runs a fuzz target over the named files, without libFuzzer. */
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    static uint8_t data[1 << 20];
    for (int i = 1; i < argc; i++) {
        ssize_t size = file_read_path(argv[i], data, sizeof data);
        require(size >= 0 && (size_t)size < sizeof data);
        LLVMFuzzerTestOneInput(data, (size_t)size);
    }
    return argc < 2;
}
