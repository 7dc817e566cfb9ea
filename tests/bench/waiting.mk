.PHONY: bench-waiting
bench-waiting: ## the cost of offcpu and wall captures, beside offcputime
	@$(call prepared,build bench-waiting) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) $(PYTHON) -B tests/bench/waiting.py'
