.PHONY: bench-viewer
bench-viewer: ## time the viewer on a profile of 100,000 stacks, in a browser (needs root)
	@$(call prepared,build test-viewer) sh -c '$(SUBMAKE) all $(BUILD)/bench/wide_history && \
		EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/viewer_speed.py'

$(BUILD)/bench/wide_history: $(call objects,tests/bench/wide_history.c tests/unit/generated_host.c) \
		$(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)
