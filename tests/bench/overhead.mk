.PHONY: bench bench-replay bench-large-host

bench: ## Ember's cost beside perf, bpftrace and EMBER_OTEL_PROFILER (needs root); BENCH='--seconds 10 --rounds 1'
	@$(call prepared,build demo bench-overhead) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers \
		$(PYTHON) -B tests/bench/overhead.py $(BENCH)'

bench-replay: ## how many samples a second one core unwinds and tallies (needs root)
	@$(call prepared,build) sh -c \
		'$(SUBMAKE) $(BUILD)/bench/replay $(BUILD)/bench/thirty_frames && \
		$(BUILD)/bench/replay $(BUILD)/bench/thirty_frames'

bench-large-host: ## the cost of a ring's lock, and of a sample at the rate of 16 CPUs (needs root)
	@$(call prepared,build) sh -c \
		'$(SUBMAKE) $(BUILD)/bench/large_host $(BUILD)/bench/thirty_frames && \
		$(BUILD)/bench/large_host $(BUILD)/bench/thirty_frames'

$(BUILD)/bench/replay $(BUILD)/bench/large_host: $(BUILD)/bench/%: $(call objects,tests/bench/%.c) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/bench/thirty_frames: tests/workloads/thirty_frames.c
	@mkdir -p $(@D)
	$(CC) -O2 -fomit-frame-pointer -o $@ $<
