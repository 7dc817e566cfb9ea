.PHONY: bench-recorder
bench-recorder: ## what the flight recorder costs, all on against all off (needs root); BENCH='--rounds 1'
	@$(call prepared,build demo bench-overhead) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers \
		$(PYTHON) -B tests/bench/recorder.py $(BENCH)'
