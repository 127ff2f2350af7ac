.PHONY: check-waiting
check-waiting: venv ## Measure what 10,000 runs waiting on a cooling subscription cost
	@scripts/test-services.sh
	$(BIN)/python -m checks.waiting
