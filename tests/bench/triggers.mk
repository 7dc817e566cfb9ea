.PHONY: bench-triggers
bench-triggers: ## what each --type of event costs its target, beside strace -c (needs root)
	@$(call prepared,build bench-triggers) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers \
		$(PYTHON) -B tests/bench/triggers.py'
