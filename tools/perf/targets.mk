.PHONY: bench-perf
bench-perf: all need-run need-perf need-patch ## patch, build, measure and prove real perf: [PERF_SRC=kernel tree] [ARGS=--short]
	$(Q)$(TOOL) perf.bench --output "$(OUT)/perf" --source "$(PERF_SRC)" --corpus "$(CORPUS)" $(ARGS)
