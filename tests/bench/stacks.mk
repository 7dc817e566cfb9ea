.PHONY: bench-stacks
bench-stacks: ## the share of complete stacks in real programs, against perf (needs root)
	@$(call prepared,build bench-stacks) sh -c \
		'$(SUBMAKE) all && $(PYTHON) -B tests/bench/stacks.py $(BUILD)/emberctl $(LOADS)'
