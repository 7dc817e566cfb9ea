# Tests in QEMU. The quick ones are system tests as well; the slow ones are tests/vm/test_*.py.
QUICK_GUEST_TESTS = tests/system/sample/test_machine_state.py tests/system/supervisor/test_service.py

.PHONY: test-vm guests arm64-unwind-test

test-vm: ## run every test that boots a guest, the slow ones too (needs root)
	@$(call prepared,build test-core test-vm vm-*) sh -c '$(SUBMAKE) guests'

guests: all ## the same without installing packages; PYTEST='-k arm64' picks some
	@EMBER_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/vm/pytest.ini \
		$(QUICK_GUEST_TESTS) tests/vm $(PYTEST)

# Cross-built by arm64.py, and run in its guest.
arm64-unwind-test: $(BUILD)/unit/arm64_unwind

$(BUILD)/unit/arm64_unwind: $(call objects,tests/vm/arm64_unwind.c \
		$(addprefix tests/unit/,main.c shadow.c snapshot.c)) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES) $(shell $(PKG_CONFIG_PLACES) $(PKG_CONFIG) --libs check)
