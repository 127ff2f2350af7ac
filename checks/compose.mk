.PHONY: check-compose

check-compose: venv ## Bring compose.yaml up, run a sweep as the docs show, and query every dashboard
	@scripts/compose-plugin.sh
	@scripts/sandbox-image.sh
	@scripts/compose-images.sh
	$(BIN)/pytest checks/compose $(ARGS)
