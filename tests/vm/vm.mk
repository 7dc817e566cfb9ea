# Tests in QEMU. The quick ones are system tests as well; the slow ones are tests/vm/test_*.py.
QUICK_GUEST_TESTS = tests/system/test_machine_state.py tests/system/test_service.py

.PHONY: test-vm guests

test-vm: ## run every test that boots a guest, the slow ones too (needs root)
	@$(call prepared,build test-core test-vm vm-*) sh -c '$(SUBMAKE) guests'

guests: all ## the same without installing packages; PYTEST='-k arm64' picks some
	@EMBER_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/vm/pytest.ini \
		$(QUICK_GUEST_TESTS) tests/vm $(PYTEST)
