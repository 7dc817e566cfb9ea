.PHONY: bench-node
bench-node: ## Node.js: real programs beside --cpu-prof, churn and alloc (needs root); BENCH='--releases 24'
	@$(call prepared,build bench-node) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers \
		$(PYTHON) -B tests/bench/node_programs.py $(BENCH)'
