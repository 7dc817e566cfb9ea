.PHONY: bench-render
bench-render: ## time a large flame graph against flamegraph.pl
	@$(call prepared,build bench-render) sh -c \
		'$(SUBMAKE) all && $(PYTHON) -B tests/bench/render.py $(BUILD)/emberctl'
