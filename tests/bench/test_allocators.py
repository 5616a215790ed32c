"""Every way into each allocator is counted. MAPBENCH_ALLOCATORS may name more libraries."""

import os
import re
import subprocess

import pytest

from support import ALLOCATORS, ROOT, build, execute, metrics

EXTRA = os.environ.get("MAPBENCH_ALLOCATORS", "").split()
# What allocators export under libc's names that neither hands out a block nor takes one back.
HARMLESS = re.compile(r"mallinfo2?|mallopt|malloc_(stats|trim|info|usable_size)|_init|_fini"
                      r"|mmap(64)?|munmap|mremap|sbrk|pthread_create|__.*_hook")

# Each way holds one block at the peak; then all are freed, and a smaller peak follows.
KNOWN = """
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
static char text[100000];
void *volatile held[12];
int main(void) {
    void (*sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
    void (*aligned)(void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "free_aligned_sized");
    memset(text, 'x', sizeof text - 1);
    for (int round = 0; round < 3; round++) {
        held[0] = malloc(1000001);
        held[1] = aligned_alloc(64, 640000);
        held[2] = calloc(1000, 3);
        held[3] = realloc(malloc(5), 70007);
        held[4] = reallocarray(NULL, 11, 1000);
        held[5] = memalign(128, 1300);
        held[6] = valloc(17);
        held[7] = strdup(text);
        held[8] = strndup(text, 49999);
        posix_memalign((void **)&held[9], 32, 19);
        if (sized) sized(held[0], 1000001); else free(held[0]);
        if (aligned) aligned(held[1], 64, 640000); else free(held[1]);
        for (int i = 2; i < 10; i++) free(held[i]);
    }
}"""
SIZES = 1000001 + 640000 + 3000 + 70007 + 11000 + 1300 + 17 + 100000 + 50000 + 19


def exports(path):
    listing = execute("nm", "-D", "--defined-only", path).out
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


def located(name):
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


@pytest.mark.parametrize("allocator", ALLOCATORS + EXTRA)
def test_a_known_answer_to_the_byte(allocator, tmp_path):
    """dlsym keeps its error text when it fails, so the baseline is a run that stops after it."""
    def peak(name, source):
        app = build(tmp_path, name, source, "-fno-builtin")
        return metrics("run", "-r", 1, "--allocator", allocator, app)
    before = peak("idle", KNOWN.replace("round < 3", "round < 0"))["final_heap_bytes"]
    found = peak("busy", KNOWN)
    assert (found["peak_heap_bytes"], found["final_heap_bytes"]) == (before + SIZES, before)


@pytest.mark.parametrize("allocator", ALLOCATORS + EXTRA)
def test_an_allocators_own_count_is_whole_or_absent(allocator, small):
    found = metrics("replay", small("prefork"), "--allocator", allocator)
    if "allocator_held_bytes" in found or allocator in ("glibc", "tcmalloc", "jemalloc"):
        assert 1 <= found["allocator_held_bytes"] / found["peak_heap_bytes"] < 1.4


def installed_libraries():
    listing = execute("/sbin/ldconfig", "-p").out
    return re.findall(r"=> (.*/lib(?:tcmalloc|jemalloc|mimalloc)\.so\.\d+)$", listing, re.M)


@pytest.mark.parametrize("library", installed_libraries() + EXTRA)
def test_the_probe_covers_what_an_allocator_replaces(library):
    standard = exports(located("libc.so.6")) | exports(located("libstdc++.so.6"))
    standard |= {"free_sized", "free_aligned_sized"}
    replaced = {name for name in exports(library) & standard if not HARMLESS.fullmatch(name)}
    assert "malloc" in replaced
    assert replaced - exports(ROOT / "build/lib/mapbench/probe.so") == set()
