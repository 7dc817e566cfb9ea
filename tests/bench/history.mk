LOAD_SECONDS ?= 600
LOAD_PROFILE ?= $(BUILD)/bench/mixed-load-$(LOAD_SECONDS).ember
GENERATED_STORE = $(BUILD)/bench/history-day

.PHONY: bench-history history-size history-speed dump-speed

bench-history: ## history's bytes per sample (10 minutes, needs root) and speed on a generated day
	@$(call prepared,build demo) sh -c \
		'$(SUBMAKE) all $(BUILD)/bench/history && $(MAKE) -s -k -j1 history-size history-speed dump-speed'

$(BUILD)/bench/history: $(call objects,tests/bench/history.c tests/unit/generated_host.c) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

# A capture of the command holds only the load's samples. Both inputs are kept for the next run.
$(LOAD_PROFILE): | all
	@mkdir -p $(@D)
	$(BUILD)/emberctl capture --standalone -F 49 -o $@ -- tests/workloads/mixed-load $(LOAD_SECONDS)

$(GENERATED_STORE): | $(BUILD)/bench/history
	@echo 'generating a day of a busy 64-CPU host'
	@rm -rf $@.draft
	@$(BUILD)/bench/history generate $@.draft && mv $@.draft $@

history-size: $(BUILD)/bench/history $(LOAD_PROFILE)
	@rm -rf $(BUILD)/bench/history-size
	@$< size $(BUILD)/bench/history-size < $(LOAD_PROFILE)

history-speed: $(BUILD)/bench/history $(GENERATED_STORE)
	@$< speed $(GENERATED_STORE)

dump-speed: all $(GENERATED_STORE)
	@EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/dump_speed.py $(GENERATED_STORE)
