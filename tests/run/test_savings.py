"""run --savings, on programs whose waste is known."""

import gzip
import json
import re
import sys
from pathlib import Path

import pytest

from support import ALLOCATORS, MAPBENCH, MIB, ROOT, build, mapbench, results

sys.path.append(str(ROOT / "tools"))
from trials import twins  # noqa: E402

HEAD = '#include "twins.h"\n'
NEAR = 0.1  # the survey may be taken up to 4% below the peak
STATUS = """
    static long status_kib(const char *format) {
        char line[99];
        long kib = 0;
        FILE *status = fopen("/proc/self/status", "r");
        while (fgets(line, sizeof line, status) && !sscanf(line, format, &kib))
            ;
        return kib;
    }"""


def program(folder, source, *flags, **options):
    return build(folder, "program", HEAD + source, "-I", ROOT / "tools/trials", "-fno-builtin",
                 *flags, **options)


def savings(command, *words):
    return results("run", "-r1", "--steady", "--savings", *words, command)[0]["savings"]


@pytest.mark.parametrize("kind, allocator", [
    ("duplicates", "glibc"), ("constant_fields", "jemalloc"), ("never_written", "tcmalloc"),
    ("overhead", "mimalloc"), ("free", "glibc"), ("same_pages", "glibc")])
def test_the_first_row_is_what_mending_really_saves(tmp_path, kind, allocator):
    outcome = twins.compare(twins.generate(kind, 1, allocator, 16), tmp_path, MAPBENCH)
    assert outcome.is_in_place and abs(outcome.error) < 0.15, outcome


def test_a_tight_program_is_told_so_and_what_could_not_be_seen(tmp_path):
    tight = program(tmp_path, "int main(void) { filled(mapped(16 << 20), 16 << 20, 1); }")
    said = " ".join(mapbench("run", "-r1", "--savings", tight).out.split())
    assert re.match(r"With this input, \S*program shows little to save", said)
    assert "in large blocks or outside malloc, as in an arena" in said


def test_a_large_share_of_a_tiny_program_is_little(tmp_path):
    tiny = program(tmp_path, """
        int main(void) { for (int i = 0; i < 200; i++) filled(malloc(500), 500, 1); }""")
    said = " ".join(mapbench("run", "-r1", "--savings", tiny).out.split())
    assert "shows little to save" in said and "copies" not in said


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_an_allocators_own_tables_are_not_free_memory(tmp_path, allocator):
    """The blocks are small, as mimalloc 3 gives up one in each slab for the slab's header."""
    tight = program(tmp_path, "int main(void) { add_ballast(16 << 20, 512, 1); }")
    rows = savings(tight, "--allocator", allocator)
    assert sum(row["bytes"] for row in rows if row["kind"] != "overhead") < MIB / 2


def test_a_program_with_its_own_jemalloc_is_looked_into(tmp_path):
    source = "int main(void) { for (int i = 0; i < 20000; i++) filled(malloc(512), 512, 1); }"
    row = savings(program(tmp_path, source, "-Wl,--no-as-needed", "-ljemalloc"))[0]
    assert (row["kind"], row["function"]) == ("duplicates", "main")
    said = mapbench("run", "-r1", "--savings", program(tmp_path, source, "-static")).out
    assert "only whole pages could be compared" in " ".join(said.split())


def test_a_stripped_programs_calls_are_kept_apart(tmp_path):
    """One function makes nodes and their names. Only the nodes have constant fields."""
    source = """
        SITE void add(long i) {
            ((char *)filled(calloc(1, 200), 8, i))[199] = 1;
            filled(malloc(24), 24, i);
        }
        int main(void) { for (long i = 0; i < 40000; i++) add(i); }"""
    row = savings(program(tmp_path, source, "-s", "-rdynamic"))[0]
    assert (row["kind"], row["function"], row["constant_bytes"]) == ("constant_fields", "add", 192)
    said = mapbench("run", "-r1", "--savings", program(tmp_path, source, "-s")).out
    assert "program shows as offsets, because it is stripped" in said


def test_constant_fields_have_their_names(tmp_path):
    named = program(tmp_path, """
        typedef struct { long id; struct { int hits, misses; } stat; long spare[4];
                         union { char flag; void *link; }; int version, key; } row_t;
        static SITE row_t *new_row(void) { return xmalloc(sizeof(row_t)); }
        int main(void) {
            dirty_the_heap(1 << 20, 64);
            for (int i = 0; i < 50000; i++) {
                row_t *row = new_row();
                row->id = row->key = row->stat.hits = i;
                row->version = 3;
            }
        }""")
    row = savings(named)[0]
    assert (row["kind"], row["function"], row["type"], row["zero"]) == (
        "constant_fields", "new_row", "row_t", False)
    assert [(field["name"], field["offset"], field["bytes"]) for field in row["fields"]] == [
        ("stat.misses", 12, 4), ("spare", 16, 32), ("link", 48, 8), ("version", 56, 4)]
    assert row["bytes"] == pytest.approx(50000 * (80 - 32), rel=NEAR)


def test_an_unused_array_that_ends_a_structure_is_a_field(tmp_path):
    row = savings(program(tmp_path, """
        struct hit { long id; double latitude; char referrer[128]; };
        static SITE struct hit *new_hit(void) { return calloc(1, sizeof(struct hit)); }
        int main(void) { for (int i = 0; i < 30000; i++) new_hit()->id = i + 1; }"""))[0]
    assert [field["name"] for field in row["fields"]] == ["latitude", "referrer"]


def test_duplicates_that_are_written_later_are_not_counted(tmp_path):
    """The free has it pause at its peak, before the writes."""
    written = program(tmp_path, """
        static char *blocks[20000];
        int main(void) {
            for (int i = 0; i < 20000; i++)
                blocks[i] = filled(malloc(504), 504, 1);
            free(filled(malloc(100000), 100000, 2));
            for (int i = 0; i < 20000; i += 4)
                filled(blocks[i], 8, i + 5);
        }""")
    row = savings(written)[0]
    assert row["kind"] == "duplicates"
    assert row["written"] / row["followed"] == pytest.approx(0.25, abs=0.05)
    assert row["bytes"] == pytest.approx(15000 * 512, rel=NEAR)


def test_a_field_or_a_tail_that_is_written_after_the_peak_is_not_counted(tmp_path):
    late = program(tmp_path, """
        struct row { long id, rank[4], spare[4], last; };
        static struct row *rows[50000];
        static char *lines[4000];
        static SITE char *new_line(int i) { return filled(malloc(2104), 56, i); }
        int main(void) {
            for (int i = 0; i < 4000; i++)
                lines[i] = new_line(i);
            for (int i = 0; i < 50000; i++) {
                struct row *row = rows[i] = calloc(1, sizeof *row);
                row->id = row->last = i + 1;
            }
            free(filled(malloc(200000), 200000, 2));
            for (int i = 0; i < 50000; i++)
                filled(rows[i]->rank, sizeof rows[i]->rank, i);
            for (int i = 0; i < 3000; i++)
                filled(lines[i], 2104, i);
        }""")
    rows = {(row["kind"], row.get("function")): row for row in savings(late)}
    tail, fields = rows["never_written", "new_line"], rows["constant_fields", "main"]
    assert tail["bytes"] == pytest.approx(2 * MIB, rel=0.25)
    assert [field["name"] for field in fields["fields"]] == ["spare"]


def claimed_for_contents(folder, source):
    return [row for row in savings(program(folder, source))
            if row["kind"] not in ("overhead", "free") and row.get("function") == "main"]


@pytest.mark.parametrize("count, size, kept, byte", [
    (1, 8 << 20, 0, 0), (1, 8 << 20, 64, 0), (2, 4 << 20, 0, 0xAA),  # buffers
    (8000, 1000, 0, 0), (8000, 1000, 0, 0xAA),  # small blocks, wiped whole
    (8000, 1000, 64, 0), (8000, 1000, 64, 0xAA), (2000, 3000, 64, 0)])  # or but for a header
def test_what_was_used_and_then_wiped_is_no_saving(tmp_path, count, size, kept, byte):
    assert claimed_for_contents(tmp_path, f"""
        static char *blocks[{count}];
        int main(void) {{
            for (int i = 0; i < {count}; i++)
                blocks[i] = filled(malloc({size}), {size}, i);
            for (int i = 0; i < {count}; i++)
                memset(blocks[i] + {kept}, {byte}, {size - kept});
            for (int i = 0; i < {count}; i++)
                free(blocks[i]);
        }}""") == []


def test_blocks_that_are_equal_only_once_they_are_reset_are_no_copies(tmp_path):
    assert claimed_for_contents(tmp_path, """
        static char *blocks[8000];
        int main(void) {
            for (int i = 0; i < 8000; i++)
                blocks[i] = filled(malloc(1000), 1000, i + 1);
            for (int i = 0; i < 8000; i++)
                filled(blocks[i], 1000, 0);
        }""") == []


FREED_IN_TURN = """
    static char *blocks[8000];
    int main(void) {{
        for (int i = 0; i < 8000; i++)
            blocks[i] = {made};
        free(filled(malloc(100000), 100000, 2));
        for (int i = 0; i < 8000; i++) {{
            {last_use};
            free(blocks[i]);
        }}
    }}"""
COPY = "filled(malloc(1000), 1000, 0)"


@pytest.mark.parametrize("made, last_use", [
    (COPY, "filled(blocks[i] + 496, 16, i + 1)"), (COPY, "memset(blocks[i], 0, 1000)"),
    ("filled(malloc(1000), 64, i)", "filled(blocks[i], 1000, i)"),
    ("filled(filled(malloc(1000), 1000, 0), 64, i)", "filled(blocks[i], 1000, i + 1)")])
def test_a_write_just_before_a_free_is_seen(tmp_path, made, last_use):
    assert claimed_for_contents(tmp_path, FREED_IN_TURN.format(made=made, last_use=last_use)) == []


def test_a_destructor_that_zeroes_a_pointer_leaves_copies_copies(tmp_path):
    row, = claimed_for_contents(
        tmp_path, FREED_IN_TURN.format(made=COPY, last_use="memset(blocks[i] + 16, 0, 8)"))
    assert row["kind"] == "duplicates"
    assert row["bytes"] == pytest.approx(8000 * 1008, rel=NEAR)


def test_the_row_that_advises_a_trim_is_what_a_trim_saves(tmp_path):
    scattered = program(tmp_path, """
        static void *blocks[2000];
        int main(int count, char **words) {
            for (int i = 0; i < 2000; i++) {
                blocks[i] = filled(malloc(10000), 10000, i);
                filled(malloc(16), 16, i);
            }
            for (int i = 0; i < 2000; i++)
                free(blocks[i]);
            if (count > 1)
                malloc_trim(0);
            filled(mapped(16 << 20), 16 << 20, 1);
        }""")
    kept, trimmed = (results("run", "-r1", "--steady", "--savings", command)[0]
                     for command in (scattered, f"{scattered} trim"))
    saved = kept["metrics"]["peak_footprint_bytes"] - trimmed["metrics"]["peak_footprint_bytes"]
    returnable, pinned = kept["savings"][:2]
    assert returnable["bytes"] == returnable["returnable_bytes"] == pytest.approx(saved, rel=NEAR)
    assert "returnable_bytes" not in pinned
    assert pinned["bytes"] == pytest.approx(trimmed["savings"][0]["bytes"], rel=NEAR)


def test_pages_that_were_copied_to_no_effect_have_their_own_remedy(tmp_path):
    counting = program(tmp_path, """
        static volatile char *table;
        static void count(void) {
            for (int i = 0; i < 4 << 20; i += 4096)
                table[i]++, table[i]--;
        }
        int main(void) { table = filled(malloc(4 << 20), 4 << 20, 1); with_workers(2, count); }""")
    said = mapbench("run", "-r1", "--savings", counting).out
    assert re.search(r"\n[78]\.\d MiB  main .*  Do not write to this data after the fork", said)


def test_blocks_that_workers_inherit_count_once(tmp_path):
    forking = program(tmp_path, """
        static void rest(void) {}
        int main(void) {
            for (int i = 0; i < 20000; i++)
                filled(malloc(504), 504, 1);
            with_workers(3, rest);
        }""")
    rows = savings(forking)
    assert sum(row["bytes"] for row in rows) == pytest.approx(20000 * 512, rel=NEAR)


def test_equal_pages_are_found_in_a_program_that_cannot_be_probed(tmp_path):
    static = program(tmp_path, """
        static void load(void) { filled(mapped(8 << 20), 8 << 20, 1); }
        int main(void) { with_workers(3, load); }""", "-static")
    row = savings(static)[0]
    assert (row["kind"], row["processes"]) == ("same_pages", 3)
    assert row["bytes"] == pytest.approx(16 * MIB, rel=NEAR)


def test_no_contents_reach_a_file_or_the_terminal(tmp_path):
    secret = b"hunter2!"
    (tmp_path / "input").write_bytes(secret * 8)
    keeper = program(tmp_path, """
        struct login { char password[64]; long id; };
        static char text[64];
        static void keep(void) {
            for (int i = 0; i < 20000; i++) {
                struct login *login = malloc(sizeof *login);
                memcpy(login->password, text, 64);
                login->id = i + ((long)getpid() << 32);
                memcpy(malloc(64), text, 64);
            }
            char *table = mapped(1 << 20);
            for (int i = 0; i < 1 << 20; i += 64)
                memcpy(table + i, text, 64);
        }
        int main(void) { return read(0, text, 64) != 64 || (with_workers(2, keep), 0); }""")
    out = tmp_path / "out"
    done = mapbench("run", "-r1", "-v", "--savings", "--input", tmp_path / "input", "-o", out,
                    keeper)
    result = json.loads((out / "results.json").read_text())["results"][0]
    assert {"duplicates", "constant_fields", "same_pages"} <= {
        row["kind"] for row in result["savings"]}
    assert "password" in done.out and "password" in (out / "report.html").read_text()
    folded = (out / result["savings_summary"]["folded"]).read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == pytest.approx(
        sum(row["bytes"] for row in result["savings"]), abs=len(folded))
    proto = out / result["savings_summary"]["proto"]
    assert b"savable_space" in gzip.decompress(proto.read_bytes())
    written = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
               for path in out.rglob("*") if path.is_file()]
    number = int.from_bytes(secret, sys.byteorder)
    for form in (secret, secret.hex().encode(), b"%d" % number, b"%x" % number):
        assert not any(form in data for data in (done.stdout, done.stderr, *written))


def test_wiping_keeps_what_the_program_wrote_and_touches_no_new_page(tmp_path):
    """The program judges that itself, under each allocator."""
    careful = program(tmp_path, STATUS + """
        int main(void) {
            static char same[1 << 19];
            char *block = NULL;
            for (size_t size = 1, usable = 0; size < 1 << 18; size += size / 2 + 1) {
                if (memcmp(block = realloc(block, size), same, usable < size ? usable : size))
                    return 1;
                usable = malloc_usable_size(block);
                memcpy(block, filled(same, usable, size), usable);
            }
            for (int i = 0; i < 4000; i++)
                filled(malloc(48 << 10), 8, i);
            return status_kib("RssAnon: %ld") > 128 << 10;
        }""")
    found = results("run", "-r1", "--steady", "--savings", "--allocator", ",".join(ALLOCATORS),
                    careful)
    for result in found:
        assert (sum(row["bytes"] for row in result["savings"])
                < result["metrics"]["peak_footprint_bytes"] < 128 * MIB)


def test_a_reservation_of_50_gib_stays_untouched(tmp_path):
    """Half is blocks, and half a mapping. The program fails if it finds pages or page tables."""
    if Path("/proc/sys/vm/overcommit_memory").read_text() == "2\n":
        pytest.skip("this system does not overcommit")
    sparse = program(tmp_path, STATUS + """
        int main(void) {
            filled(mmap(NULL, 25L << 30, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                        -1, 0), 4 << 20, 1);
            for (int i = 0; i < 25; i++)
                filled(malloc(1 << 30), 256 << 10, 2);
            free(filled(malloc(1 << 20), 1 << 20, 3));
            return status_kib("RssAnon: %ld") > 32 << 10 || status_kib("VmPTE: %ld") > 4 << 10;
        }""")
    row = savings(sparse)[0]
    assert (row["kind"], row["repeats"]) == ("duplicates", 24)
    assert row["bytes"] == pytest.approx(6 * MIB, rel=NEAR)


@pytest.mark.parametrize("words, message", [
    (["--once", "true"], "--savings needs an execution of its own"),
    (["--pid", "1", "--duration", "1"], "--savings does not go with --pid")])
def test_it_needs_an_execution_of_its_own(words, message):
    assert message in mapbench("run", "--savings", *words, status=2).err
