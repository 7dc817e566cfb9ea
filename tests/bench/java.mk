RUN_JAVA_BENCH = $(call prepared,build bench-java) sh -c \
	'$(SUBMAKE) all && EMBER_BUILD=$(BUILD) PYTHONPATH=tests/system/helpers $(PYTHON) -B tests/bench/java.py $(1)'

.PHONY: bench-java soak-java
bench-java: ## javac and Jetty against Flight Recorder, and the cost of alloc (needs root and micromamba)
	@$(call RUN_JAVA_BENCH,javac jetty alloc)

soak-java: ## look for wrong names during 5 minutes of class unloading, and 5 of recompiling (needs root)
	@$(call RUN_JAVA_BENCH,churn)
