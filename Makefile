# `make help` lists the targets. CFLAGS and LDFLAGS are yours; V=1 shows the commands.

VERSION := 0.3.0
PREFIX ?= /usr/local
CFLAGS ?= -O2
# The distribution's own, which sees its matplotlib and tomlkit.
PYTHON ?= /usr/bin/python3
OUT ?= out

# The goals of `make deps bench` must run in order.
ifneq ($(filter deps%,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-5s %s\n' $(1) $(2))
TOOL = PYTHONPATH=tools:scripts $(PYTHON) -B -m

# Sources include the harness as "base/..." and the rest as "allocators/..." and "workloads/...".
# Heap profiles need -g, and a frame for every function that allocates. nanopb has no .pc file, and
# has moved its headers into a folder.
REQUIRED := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iharness -Iinclude -I. -g \
	-idirafter /usr/include/nanopb -isystem build/generated \
	-DMAPBENCH_VERSION='"$(VERSION)"' -DMAPBENCH_PYTHON='"$(PYTHON)"'
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wformat=2 -Wno-format-nonliteral \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
COMPILE = $(REQUIRED) $(WARNINGS) -fno-optimize-sibling-calls -ffile-prefix-map=$(CURDIR)=. -MMD -MP
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBRARIES = $(shell pkg-config --libs libelf libdw liblzma libzstd zlib jansson) -liberty \
	-lprotobuf-nanopb -lm

ALLOCATOR_SOURCES := $(wildcard allocators/*.c)
# Our own malloc and new. A sanitizer needs those for itself, and tests have no use for them.
INTERPOSED_SOURCES := allocators/interpose/malloc.c allocators/interpose/new_delete.c
CORE_SOURCES := $(wildcard $(patsubst %,harness/%/*.c,base trace symbols unwind spaces model stacks results replay report rescue)) \
	build/generated/profile.pb.c
ENGINE_SOURCES := $(CORE_SOURCES) $(ALLOCATOR_SOURCES) allocators/interpose/shadow.c \
	allocators/runtimes/python_frames.c \
	$(wildcard $(patsubst %,harness/%/*.c,process footprint watch explain profile heap pages holders savings runtimes run elf bench)) \
	$(filter-out workloads/string_table.c,$(wildcard workloads/*.c))
SOURCES := $(ENGINE_SOURCES) $(wildcard harness/cli/*.c)
PROBE_SOURCES := $(wildcard allocators/interpose/*.c allocators/probe/*.c allocators/runtimes/*.c) $(ALLOCATOR_SOURCES) \
	$(patsubst %,harness/base/%.c,build_id error registry) harness/unwind/rule.c
objects = $(patsubst %.c,build/obj/$(1)/%.o,$(2))

# What mapbench needs at run time, laid out as it is installed.
LIB := build/lib/mapbench
RESOURCES := $(LIB)/probe.so $(LIB)/workloads/kernel-build.data.zst \
	$(addprefix $(LIB)/workloads/string-table-,pointers relr offsets) \
	$(addprefix $(LIB)/,$(wildcard scripts/*.py scripts/*/*.py scripts/*/*.css scripts/*/*.js))

.PHONY: all
all: build/mapbench $(RESOURCES) ## build build/mapbench

build/generated/profile.pb.c build/generated/profile.pb.h &: harness/stacks/profile.proto harness/stacks/profile.options | need-build
	$(call say,PROTO,$<)
	$(Q)mkdir -p $(@D) && cd $(<D) && PATH="$(dir $(PYTHON)):$$PATH" protoc --nanopb_out="$(CURDIR)/$(@D)" $(<F)

$(foreach variant,plain sanitized fuzz,$(call objects,$(variant),harness/stacks/proto.c)): build/generated/profile.pb.h

build/obj/plain/%.o: %.c Makefile | need-build
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D) && $(CC) $(COMPILE) -flto=auto -fPIE -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -c $< -o $@

build/mapbench: $(call objects,plain,$(SOURCES)) $(call objects,interposed,$(INTERPOSED_SOURCES))
	$(call say,LINK,$@)
	$(Q)$(CC) -g -fno-optimize-sibling-calls -ffile-prefix-map=$(CURDIR)=. -flto=auto -pie -rdynamic $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

# Their calls must stay as written, and reach a program's own malloc if it has one, as libc's
# do. Exceptions from new pass through them.
INTERPOSED := -fPIC -fvisibility=hidden -fno-builtin -fsemantic-interposition -fexceptions
build/obj/interposed/%.o: %.c Makefile | need-build
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D) && $(CC) $(COMPILE) $(INTERPOSED) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

build/obj/probe/%.o: %.c Makefile | need-build
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D) && $(CC) $(COMPILE) $(INTERPOSED) -flto=auto -foptimize-sibling-calls $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(LIB)/probe.so: $(call objects,probe,$(PROBE_SOURCES))
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && $(CC) -shared $(INTERPOSED) -flto=auto -Wl,-z,now,-z,defs $(CFLAGS) $(LDFLAGS) $^ -o $@

string-table-relr := -Wl,-z,pack-relative-relocs
string-table-offsets := -DAS_OFFSETS
$(LIB)/workloads/string-table-%: workloads/string_table.c | need-build
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && $(CC) -std=c11 -O2 -fPIE -pie $($(@F)) $< -o $@

$(LIB)/workloads/%.zst: workloads/recordings/%.zst
	$(Q)install -D -m 644 $< $@

$(LIB)/scripts/%: scripts/%
	$(Q)install -D -m 644 $< $@

.PHONY: bench gate gate-update record
bench: all need-run ## compare the strategies; writes out/report.html
	$(Q)build/mapbench bench -o $(OUT) $(ARGS)

# Only what is the same on every x86-64 machine: synthetic traces with their own symbols.
GATED ?= build,prefork,shell,threads,jit,systemwide,buildids,overlap,callgraph
gate gate-update: all need-run
	$(Q)build/mapbench bench -o $(OUT)/gate --workload $(GATED) --allocator glibc --runs 1 --no-profiles >/dev/null
	$(Q)build/mapbench gate $(OUT)/gate/results.json --budgets results/budgets.toml $(if $(findstring update,$@),--update) $(ARGS)
gate: ## check this project against results/budgets.toml
gate-update: ## refresh that file's baselines

# Through the environment, so that make and the shell leave the user's quoting alone.
record: export RECORD_COMMAND := $(value CMD)
record: need-perf ## record the kernel build again, or: CMD='command' [TRACE=file] [FREQUENCY=n] [CALL_GRAPHS=1]
	$(Q)workloads/record.sh "$(or $(TRACE),$(if $(value CMD),$(OUT)/recorded.data,workloads/recordings/kernel-build.data.zst))" \
		$(if $(value CMD),sh -c "$$RECORD_COMMAND")

.PHONY: clean help
clean: ## remove build/
	rm -rf build

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 16

include packaging/deps.mk packaging/install.mk tests/tests.mk $(wildcard tools/*/targets.mk)
-include $(wildcard build/obj/*/*/*.d build/obj/*/*/*/*.d)
