.PHONY: baseline
baseline: bench ## make that run the committed baseline, with the README's chart
	$(Q)$(TOOL) benchmarks.baseline $(OUT)/results.json

.PHONY: bench-peers
bench-peers: all need-run need-perf ## time `report` beside perf's: [TRACE=file] [GRAPH_TRACE=file] [PERF=another perf]
	$(Q)$(TOOL) benchmarks.peers --trace "$(TRACE)" --graph-trace "$(GRAPH_TRACE)" --perf "$(PERF)"

.PHONY: bench-overheads
bench-overheads: all need-run need-perf need-peers ## measure what `run` costs a program, beside heaptrack
	$(Q)$(TOOL) benchmarks.overheads

.PHONY: bench-scaling
bench-scaling: all ## measure how lean and `report` grow with a trace, and `run` with a program
	$(Q)$(TOOL) benchmarks.scaling
	$(Q)$(TOOL) benchmarks.run_scaling

.PHONY: bench-glob
bench-glob: all need-run need-perf ## compare true peaks with the sum of a glob of dumps
	$(Q)tools/benchmarks/glob-recipe.sh "$(OUT)/glob"
