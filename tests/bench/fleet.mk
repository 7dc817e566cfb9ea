.PHONY: bench-fleet

bench-fleet: ## 50 daemons catch up with the Pyroscope in EMBER_PYROSCOPES after an outage (needs root)
	@$(SUBMAKE) all $(BUILD)/bench/fleet_host
	@EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/fleet.py $(PROTOCOL)

$(BUILD)/bench/fleet_host: $(call objects,tests/bench/fleet_host.c tests/unit/generated_host.c) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)
