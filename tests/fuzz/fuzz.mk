# One program holds every target.
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(filter tests/fuzz/fuzz_$(or $(ONLY),%).c,$(FUZZ_SOURCES)))
FUZZ_SECONDS ?= 60
FUZZ_RUNS ?= 1000
FUZZER = $(BUILD)/fuzz/fuzzer
# A block may be as large as the highest ceiling of any parser, if little of it is touched.
FUZZ_LIMITS = -timeout=120 -malloc_limit_mb=2100 -rss_limit_mb=2048 -max_len=32768 -len_control=100
# Long runs also trace comparisons, which finds magic numbers but would slow the unit tests down.
TRACING = $(call make_sanitized,tracing,-fsanitize=fuzzer-no-link)

.PHONY: fuzz quick-fuzz

fuzz: ## fuzz each parser for FUZZ_SECONDS (60); ONLY=pprof runs tests/fuzz/fuzz_pprof.c
	@$(call prepared,build test-fuzz) sh -c \
		"$(TRACING) -s -j$(JOBS) fuzzer && $(TRACING) -s $(FUZZ_TARGETS:%=explore/%)"

quick-fuzz: ## the same for FUZZ_RUNS (1000) inputs each, which are the same every time
	@+$(SANITIZED) $(FUZZ_TARGETS:%=rehearse/%)

# In the target's own folder, where a failing input stays. The log is shown only then.
run_fuzzer = mkdir -p $(BUILD)/fuzz/$*/corpus && cd $(BUILD)/fuzz/$* && rm -rf seeds && \
	if FUZZ_TARGET=$* ../fuzzer $(FUZZ_LIMITS) -close_fd_mask=2 $(1) > log 2>&1; \
	then echo "fuzz $*: $$(grep '^Reached' log || grep '^Done' log)"; \
	else tail -n 80 log; echo "fuzz $* failed: see $(BUILD)/fuzz/$*"; exit 1; fi

explore/%: fuzzer
	@$(call run_fuzzer,-max_total_time=$(FUZZ_SECONDS) $(FUZZ_FLAGS) corpus seeds)

# Compared values would bring addresses, which differ from run to run, into the inputs.
rehearse/%: fuzzer
	@$(call run_fuzzer,-seed=1 -runs=$(FUZZ_RUNS) -use_cmp=0 -reload=0 -print_funcs=0 seeds)

# Small real binaries, as seeds.
SAMPLE = gcc -O2 -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -o $@
FUZZ_SAMPLES := $(addprefix $(BUILD)/fuzz/samples/,plain debug-frame no-sections packed)

.PHONY: fuzzer
fuzzer: $(FUZZER) $(FUZZ_SAMPLES)

$(BUILD)/fuzz/samples/plain: tests/workloads/inlined.c
	@mkdir -p $(@D)
	$(SAMPLE) -g -rdynamic $<

$(BUILD)/fuzz/samples/debug-frame: tests/workloads/inlined.c
	@mkdir -p $(@D)
	$(SAMPLE) -gdwarf-4 -fno-asynchronous-unwind-tables $<

# Zeroes where the header says that the sections are, and how many.
$(BUILD)/fuzz/samples/no-sections: $(BUILD)/fuzz/samples/plain
	strip -o $@ $<
	dd if=/dev/zero of=$@ bs=1 seek=40 count=8 conv=notrunc status=none
	dd if=/dev/zero of=$@ bs=1 seek=60 count=4 conv=notrunc status=none

$(BUILD)/fuzz/samples/packed: $(BUILD)/fuzz/samples/plain
	objcopy --only-keep-debug -R '.debug_*' $< $(@D)/../symbols
	xz -0 -f --check=none $(@D)/../symbols
	objcopy -S --add-gnu-debuglink=$< --add-section .gnu_debugdata=$(@D)/../symbols.xz $< $@

# A function that a target defines with STAND_IN replaces the real one throughout the program.
STAND_INS = $(shell awk -F ', ' '/^STAND_IN/ { print $$2 }' $(FUZZ_SOURCES))
FUZZ_SUPPORT := $(addprefix tests/unit/,made_elf.c fake_jvm.c random_profile.c)

$(FUZZER): $(call objects,$(FUZZ_SOURCES) $(FUZZ_SUPPORT)) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -rdynamic $(STAND_INS:%=-Wl,--wrap=%) -o $@ $^ $(LIBRARIES) \
		$(shell $(PKG_CONFIG) --libs check)
