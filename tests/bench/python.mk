.PHONY: bench-python
bench-python: ## compare Python functions' shares with py-spy's (needs root, and py-spy or micromamba)
	@$(call prepared,build) sh -c \
		'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/python.py'
