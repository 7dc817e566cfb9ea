.PHONY: bench-runtimes
bench-runtimes: ## a web application in each of six runtimes, against another profiler (needs root and micromamba)
	@$(call prepared,build test-runtimes bench-runtimes) sh -c '$(SUBMAKE) all && \
		EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/runtimes_apps.py $(BENCH)'
