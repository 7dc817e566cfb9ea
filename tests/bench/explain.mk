.PHONY: bench-explain bench-gate explain-speed
RUN_EXPLAIN_BENCH = EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/

bench-explain: ## plant incidents in real servers, and ask explain afterwards (20 minutes, needs root)
	@$(call prepared,build demo test-recorder bench-explain) sh -c \
		'$(SUBMAKE) all && $(RUN_EXPLAIN_BENCH)explain.py $(BENCH)'

bench-gate: ## how often diff --fail-above is right about a 10 s command (7 minutes, needs root)
	@$(call prepared,build) sh -c '$(SUBMAKE) all && $(RUN_EXPLAIN_BENCH)gate.py $(BENCH)'

explain-speed: all $(BUILD)/bench/history-day
	@$(RUN_EXPLAIN_BENCH)explain_speed.py $(BUILD)/bench/history-day
