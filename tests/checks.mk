# Tests, linters and the demo.
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(filter tests/unit/test_$(or $(ONLY),%).c,$(UNIT_SOURCES)))
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
# Takes a folder and more flags. Without -no-pie, clang 14's ASan fails now and then where the
# kernel randomises addresses by 32 bits.
make_sanitized = $(MAKE) --no-print-directory BUILD=$(BUILD)/$(1) CC=$(CLANG) CFLAGS='-O1 -g' \
	SANITIZE='$(SANITIZERS) $(2)' LDFLAGS=-no-pie
# The counters cost little, and let the quick fuzz run share this build.
COUNTERS = -fsanitize-coverage=inline-8bit-counters,pc-table
SANITIZED = $(call make_sanitized,sanitized,$(COUNTERS))
SUBMAKE = $(MAKE) --no-print-directory -s -j$(JOBS)
# These cover every command, and need only the packages in tests/packages/test-core.txt.
QUICK_SYSTEM = $(addprefix tests/system/,sample/test_sampling.py sample/test_waiting.py \
	sample/test_event_triggers.py recorder/test_recorder.py process/test_labels.py process/test_executable_names.py \
	store/test_history.py report/test_diff.py report/test_gate.py analysis/test_doctor.py \
	http/test_connections.py http/test_streaming.py server/test_capture.py \
	supervisor/test_daemon.py supervisor/test_confinement.py cli/test_completion.py \
	cli/test_manual.py cli/test_near_names.py cli/test_top.py)
# Every daemon samples the whole host, so these tests and the others would disturb each other.
SOLITARY_SYSTEM = tests/system/server/test_memory.py tests/system/recorder/test_incidents.py \
	tests/system/analysis/test_explain.py tests/system/viewer/test_viewer_incident.py \
	$(wildcard tests/system/collector/test_*.py)
OTHER_SYSTEM = $(filter-out $(QUICK_SYSTEM) $(SOLITARY_SYSTEM),$(wildcard tests/system/*/test_*.py))
RUN_PYTEST = EMBER_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/system/pytest.ini
# Many tests mostly wait. Each file stays with one worker, so that its fixtures are made once.
PARALLEL = -n 3 --dist loadfile

# Installs the packages in the named lists, runs the command, and hands build/ back to the user
# who called sudo, however the command ends.
prepared = tests/with-packages $(BUILD) "$(1)"

.PHONY: thread-sanitized-unit packages demo test test-all test-peers unit sanitized-unit system lint lint-c lint-scripts format

packages: ## install the Debian or Ubuntu packages that building needs
	@$(call prepared,build) true

demo: ## build, plant an incident and explain it, and leave a flame graph in build/ (needs root)
	@$(call prepared,build demo) sh -c '$(SUBMAKE) all && tests/demo $(BUILD)'

test: ## run the unit tests, and system tests of every command (needs root)
	@$(call prepared,build demo test-core) sh -c \
		'$(SUBMAKE) all unit && $(RUN_PYTEST) $(PARALLEL) $(QUICK_SYSTEM)'

test-all: test ## also sanitizers, fuzzing, the browser, guests and further runtimes (needs root)
	@$(call prepared,build demo test-*) sh -c \
		'$(SUBMAKE) sanitized-unit && $(SUBMAKE) thread-sanitized-unit && $(SUBMAKE) quick-fuzz && \
		$(RUN_PYTEST) $(PARALLEL) $(OTHER_SYSTEM) && $(RUN_PYTEST) $(SOLITARY_SYSTEM)'

$(BUILD)/unit-support.a: $(call objects,$(UNIT_SUPPORT))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/objects/tests/unit/%.o $(BUILD)/unit-support.a $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES) $(shell $(PKG_CONFIG_PLACES) $(PKG_CONFIG) --libs check)

# A function that the test defines with STAND_IN replaces the real one throughout the program.
$(BUILD)/unit/test_replay: LIBRARIES += \
	$(shell awk -F ', ' '/^STAND_IN/ { print "-Wl,--wrap=" $$2 }' tests/unit/test_replay.c)

unit: $(UNIT_TESTS:%=run/%) ## run the unit tests; ONLY=profile runs tests/unit/test_profile.c

# Never a file, so always run. What a test logs is shown only if it fails.
run/%: %
	@$< > $<.out 2> $<.log && cat $<.out || { cat $<.log $<.out; exit 1; }

sanitized-unit: ## the same under ASan and UBSan
	@+$(SANITIZED) unit

# Clang 14's runtime cannot start where the kernel randomises addresses by 32 bits.
thread-sanitized-unit: ## the replay and the pool's tests under ThreadSanitizer
	@+setarch -R $(MAKE) --no-print-directory BUILD=$(BUILD)/threads CC='$(CLANG)' CFLAGS='-O1 -g' \
		SANITIZE=-fsanitize=thread $(patsubst %,run/$(BUILD)/threads/unit/test_%,replay pool)

test-peers: all ## try real backends and clusters; tests/system/helpers/peers.py lists the variables that name them
	@$(RUN_PYTEST) $(wildcard tests/system/peers/real_*.py) $(PYTEST)

system: all ## run system tests one at a time; PYTEST='-k capture' picks some
	@$(RUN_PYTEST) tests/system $(PYTEST)

find_sources = $(shell find include daemon cli tests -type f \( $(1) \))
FORMATTED = $(call find_sources,-name '*.[ch]' -o -name '*.cpp')
# PHP's headers are installed only for a benchmark.
TIDIED = $(filter-out $(BPF_SOURCES) %/php_timer.c,$(call find_sources,-name '*.c'))
JAVASCRIPT = $(call find_sources,-name '*.js')
SHELL_SCRIPTS = $(shell grep -rlsE '^.!/(usr/)?bin/(env )?(ba)?sh' .ci conf/dist tests --exclude='*.py')

lint: ## check formatting, and run the linters and the compiler's warnings as errors
	@$(call prepared,build lint) $(SUBMAKE) BUILD=$(BUILD)/lint WERROR=-Werror CFLAGS=-O1 \
		lint-c lint-scripts

lint-c: all $(call objects,$(UNIT_SOURCES) $(UNIT_SUPPORT)) $(TIDIED:%=$(BUILD)/tidied/%)
	clang-format --dry-run -Werror $(FORMATTED)
	$(PYTHON) tests/check_calls.py $(BUILD)

# The toy gets its number from the line that its test adds to the table.
$(BUILD)/tidied/tests/system/runtime/toy/toy.c: SOURCE_FLAGS += -DRUNTIME_toy=RUNTIME_COUNT

$(BUILD)/tidied/%: % .clang-tidy $(call files_named,*.h) | $(PROTO_CODE)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(SOURCE_FLAGS) > $@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint-scripts:
	$(PYTHON) tests/check_includes.py
	$(PYTHON) -m flake8 tests
	shellcheck $(SHELL_SCRIPTS)
	$(if $(JAVASCRIPT),NODE_PATH=/usr/share/nodejs eslint -f unix --max-warnings 0 $(JAVASCRIPT))
	$(foreach project,$(call find_sources,-name jsconfig.json),tsc -p $(project) &&) true
	$(if $(call find_sources,-name '*.go'),! gofmt -l tests | grep .)

format: ## format the C sources in place
	clang-format -i $(FORMATTED)
