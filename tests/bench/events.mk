.PHONY: bench-events
bench-events: ## what --event costs a probed call, beside bpftrace (needs root)
	@$(call prepared,build bench-events) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers \
		$(PYTHON) -B tests/bench/events.py'
