.PHONY: soak
soak: ## 30 minutes of process churn, captures and queries; MINUTES=3 is shorter (needs root)
	@$(call prepared,build) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system \
		$(PYTHON) -B tests/soak/soak.py $(MINUTES)'
