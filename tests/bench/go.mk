.PHONY: bench-go
bench-go: ## Go against its own profiles, the cost of alloc, goroutines and trace ids (needs root)
	@$(call prepared,build test-native bench-go) sh -c '$(SUBMAKE) all && \
		EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/go_programs.py $(BENCH)'
