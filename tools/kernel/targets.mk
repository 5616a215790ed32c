build/kernel/%: tools/kernel/%.c tools/kernel/judge.h | need-build
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D) && $(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O1 -pthread $< -o $@

KERNELS ?= 6.12 6.1
.PHONY: test-kernel
test-kernel: all build/kernel/actor build/kernel/judge need-kernel ## let a cgroup in an emulated guest judge the footprint: [KERNELS=6.12] [ARGS=--short]
	$(Q)$(TOOL) kernel.trial --kernels $(KERNELS) $(ARGS)
