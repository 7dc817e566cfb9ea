# In a pid namespace of its own, so that whatever else the host runs does not move the figures.
.PHONY: soak
soak: ## 30 minutes of process churn, runtimes, captures and queries; MINUTES=3 is shorter (needs root)
	@$(call prepared,build test-native test-runtimes) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers \
		unshare --pid --fork --mount-proc --kill-child $(PYTHON) -B tests/soak/soak.py $(MINUTES)'
