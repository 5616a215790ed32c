# Where it may, perf mounts tracefs and leaves it there. So it gets mounts of its own.
OWN_MOUNTS = $(shell unshare --mount echo unshare --mount env 2>/dev/null)

.PHONY: bench-perf install-perf
bench-perf: all need-run need-perf need-patch $(if $(filter --short,$(ARGS)),,need-leanperf) ## patch, build, measure and prove real perf: [PERF_SRC=kernel tree] [ARGS=--short]
	$(Q)$(OWN_MOUNTS) $(TOOL) perf.bench --output "$(OUT)/perf" --source "$(PERF_SRC)" --corpus "$(CORPUS)" $(ARGS)

install-perf: need-build need-patch need-leanperf ## build the patched perf and install it as leanperf: [PREFIX=/usr/local] [PERF_SRC=kernel tree]
	$(Q)$(TOOL) perf.install --source "$(PERF_SRC)" --prefix "$(PREFIX)" --destdir "$(DESTDIR)"
