# Tests, linters and fuzzers.

UNIT_TESTS := $(basename $(notdir $(wildcard tests/unit/*_test.c)))
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*_fuzzer.c)))
FUZZ_SECONDS ?= 600
SUITE ?= trixie
TEST_JOBS ?= 2

build/obj/sanitized/%.o: %.c Makefile | need-build
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D) && $(CC) $(COMPILE) $(CPPFLAGS) $(SANITIZE) -c $< -o $@

build/sanitized/mapbench: $(call objects,sanitized,$(SOURCES))
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(SANITIZE) $(LDFLAGS) $^ $(LIBRARIES) -o $@

# $(1) is the variant, $(2) its folder and $(3) its flags. A fuzzer linked with replay.c runs the
# files that it is given, which is how seeds and past findings become tests.
define test-programs
$(UNIT_TESTS:%=$(2)/tests/%): $(2)/tests/%: $(call objects,$(1),tests/unit/%.c $(ENGINE_SOURCES)) | need-test
	$$(call say,LINK,$$@)
	$(Q)mkdir -p $$(@D) && $(CC) $(3) $(LDFLAGS) $$^ $$(LIBRARIES) -lcmocka -o $$@
$(FUZZERS:%=$(2)/tests/%): $(2)/tests/%: $(call objects,$(1),tests/fuzz/%.c tests/fuzz/replay.c $(CORE_SOURCES))
	$$(call say,LINK,$$@)
	$(Q)mkdir -p $$(@D) && $(CC) $(3) $(LDFLAGS) $$^ $$(LIBRARIES) -o $$@
endef
$(eval $(call test-programs,plain,build,-flto=auto $(CFLAGS)))
$(eval $(call test-programs,sanitized,build/sanitized,$(SANITIZE)))

BROWSER_TESTS := $(wildcard tests/scripts/test_browser*.py)
NO_BROWSER := $(addprefix --ignore ,$(BROWSER_TESTS))
PYTEST = MAPBENCH_CORPUS="$(CORPUS)" $(PYTHON) -B -m pytest -q -rsfE --numprocesses $(TEST_JOBS) $(ARGS)

.PHONY: test test-sanitized test-sanitized-short test-browser lint lint-changed bench-perf-changed fuzz
test: all $(addprefix build/tests/,$(UNIT_TESTS) $(FUZZERS)) need-run need-perf need-test need-deb ## run the tests: [CORPUS=folder of recordings]
	$(Q)$(PYTEST) $(NO_BROWSER)

test-sanitized: all $(addprefix build/sanitized/,mapbench $(addprefix tests/,$(UNIT_TESTS) $(FUZZERS))) need-run need-perf ## run them under ASan and UBSan
	$(Q)MAPBENCH_BUILD=build/sanitized $(PYTEST) $(NO_BROWSER) --ignore tests/test_install.py

# Where C reads bytes that it did not write, and the result does not depend on timing. The rest
# spends its time in Python, compilers, git and stock perf.
SANITIZED_TESTS := $(addprefix tests/,test_units.py test_outputs.py trace elf report/test_report.py \
	$(addprefix replay/test_,stacks.py symbols.py oracle.py::test_corpus) bench/test_plugins.py \
	$(addprefix replay/test_unwinding.py::test_,garbage_invents_no_frame slim_takes_damaged_registers_for_damage \
		go_names_and_unwinds_its_own_functions assembly_without_unwind_tables_keeps_its_caller) \
	report/test_call_graphs.py::test_rare_and_common_frames_against_a_plain_count \
	rescue/test_rescue.py::test_slim_shapes run/test_savings.py::test_constant_fields_have_their_names \
	run/test_savings.py::test_duplicates_that_are_written_later_are_not_counted \
	run/test_savings.py::test_equal_pages_are_found_in_a_program_that_cannot_be_probed \
	run/test_profiles.py::test_stacks_add_up_to_the_peak run/test_counted.py)
test-sanitized-short: ## the same, for those in which a sanitizer sees most
	+$(Q)$(MAKE) --no-print-directory test-sanitized ARGS="$(SANITIZED_TESTS)"

test-browser: all need-run need-test need-browser ## open reports in Chromium, and in Firefox if geckodriver is there
	$(Q)$(PYTEST) $(BROWSER_TESTS)

.PHONY: test-debian test-aarch64
test-debian: need-root ## as root, run the README's commands and the .deb in a Debian root: [SUITE=trixie] [ARGS=--short]
	$(Q)tools/systems/in-debian.sh $(SUITE) "$(or $(DEBIAN_ROOT),$(or $(TMPDIR),/var/tmp)/mapbench-$(SUITE))" $(ARGS)

test-aarch64: all need-root need-aarch64 ## as root on Debian, cross-build and test under qemu
	$(Q)tools/systems/under-qemu.sh "$(or $(TMPDIR),/var/tmp)/mapbench-aarch64"

C_FILES = $(shell find harness allocators workloads include examples tests tools -name '*.c')
lint: ## run the formatter's check, the linters and the type checker
lint-changed: ## the same, but clang-tidy only on files that have not passed as they are
lint lint-changed: build/generated/profile.pb.h need-build need-lint
	clang-format --dry-run -Werror $$(find harness allocators workloads include examples tests tools -name '*.[ch]' -o -name '*.cc')
	shellcheck -s bash packaging/completion.bash
	shellcheck .ci/* $(wildcard */*.sh */*/*.sh)
	$(PYTHON) -m flake8 scripts tools tests examples
	$(PYTHON) -m mypy scripts tools
	$(Q)$(TOOL) checks.tidy $(if $(findstring changed,$@),--changed) $(C_FILES) -- $(REQUIRED)

# The patches, their proof, and the workloads and forecasts that it holds them to.
PERF_INPUTS := patches tools/perf workloads harness/explain harness/model harness/spaces
bench-perf-changed: ## bench-perf ARGS=--short, unless it has passed with what it depends on
	+$(Q)$(TOOL) checks.if_changed bench-perf $(PERF_INPUTS) -- $(MAKE) bench-perf ARGS=--short

build/obj/fuzz/%.o: %.c Makefile | need-build need-fuzz
	$(call say,CLANG,$<)
	$(Q)mkdir -p $(@D) && clang $(REQUIRED) -MMD -MP $(SANITIZE) -fsanitize=fuzzer-no-link -c $< -o $@

$(FUZZERS:%=build/fuzz/%): build/fuzz/%: $(call objects,fuzz,tests/fuzz/%.c $(CORE_SOURCES))
	$(Q)mkdir -p $(@D) && clang $(SANITIZE) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

fuzz: $(FUZZERS:%_fuzzer=fuzz-%) ## fuzz each parser for FUZZ_SECONDS (default: 600)

# A finding lands where the tests will run it from then on.
fuzz-%: build/fuzz/%_fuzzer
	$(Q)$(PYTHON) -B tests/seeds.py $* build/fuzz/$*
	$(Q)mkdir -p tests/fuzz/findings
	$< build/fuzz/$* -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=20 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=tests/fuzz/findings/$*-
