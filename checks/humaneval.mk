.PHONY: check-humaneval humaneval-file

HUMANEVAL_FILE := .tools/HumanEval.jsonl.gz

check-humaneval: humaneval-file image ## Run all of HumanEval over REST on two Docker workers: oracle 164, nop 0
	@scripts/redis.sh
	$(BIN)/python -m checks.humaneval_over_rest $(HUMANEVAL_FILE) out/check-humaneval

humaneval-file: venv
	@checks/humaneval_file.sh $(HUMANEVAL_FILE)
