.PHONY: bench-footprints
bench-footprints: all need-run ## measure programs whose footprint is known, 20 times, idle and busy
	$(Q)$(TOOL) trials.footprints

.PHONY: bench-pages
bench-pages: all need-run need-real ## try the page profiler on real programs, and measure its cost
	$(Q)$(TOOL) trials.page_trials

.PHONY: bench-holders
bench-holders: all need-run need-real ## check the holders of 200 generated programs, of Redis and of others
	$(Q)$(TOOL) trials.planted_holders $(ARGS)
	$(Q)$(TOOL) trials.real_holders
	$(Q)$(TOOL) trials.headlines $(if $(NINJA),--ninja $(NINJA))

.PHONY: bench-gate
bench-gate: all need-run need-real ## try the default gate on Python, Go, node, PostgreSQL and gunicorn
	$(Q)$(TOOL) trials.gate_trials

.PHONY: bench-suites
bench-suites: all need-run need-real ## run other people's tests alone, measured and profiled
	$(Q)$(TOOL) trials.suites

.PHONY: bench-blame
bench-blame: all need-run need-test ## plant changes in 200 programs and 200 histories, and find them
	$(Q)MAPBENCH_SEEDS=200 $(PYTEST) tests/run -k 'planted_change or agrees_with_git'

.PHONY: bench-harmless
bench-harmless: all need-run ## check that 300 generated programs see the same alone and measured
	$(Q)$(TOOL) trials.harmless $(ARGS)

.PHONY: bench-leaks
bench-leaks: all build/tests/leak_test need-run need-real ## ask whether 10,000 generated servers and six real ones leak
	$(Q)for seed in $$(seq 7101 7110); do MAPBENCH_SEED=$$seed build/tests/leak_test || exit; done
	$(Q)$(TOOL) trials.leak_trials

.PHONY: bench-savings
bench-savings: all need-run ## judge --savings by 100 programs and their mended twins, and 20 tight ones
	$(Q)$(TOOL) trials.savings $(ARGS)

.PHONY: bench-savings-cost
bench-savings-cost: all need-run need-real ## the CPU time and memory of --savings; ARGS adds commands
	$(Q)$(TOOL) trials.savings_cost $(ARGS)

.PHONY: bench-languages
bench-languages: all need-run need-real need-others ## hold Python, Go, node and Java against their own profilers: [ARGS=--python=PATH]
	$(Q)$(TOOL) trials.language_trials $(ARGS)
