.PHONY: check-real-model

SMOL_MODEL := HuggingFaceTB/SmolLM2-360M-Instruct
SMOL_GGUF := .tools/$(notdir $(SMOL_MODEL)).gguf
LLAMA_PREFIX := .tools/llama.cpp

# GGUF=FILE serves another model. LLAMA_URL=URL uses a running `llama-server --metrics` that is otherwise idle.
# ARGS go to the check, such as ARGS="--threads 4 --problems 164".
check-real-model: humaneval-file ## Drive the code loop with SmolLM2 (installs 1.7 GB), GGUF=FILE or LLAMA_URL=URL
	@scripts/demo-services.sh
	$(if $(LLAMA_URL),,@checks/real_model_llama.sh $(LLAMA_PREFIX))
	$(if $(LLAMA_URL)$(GGUF),,@checks/gguf_model.sh $(SMOL_MODEL) $(SMOL_GGUF))
	@PATH="$$PATH:$(CURDIR)/$(LLAMA_PREFIX)/bin" $(BIN)/python -m checks.real_model_sweep \
		$(HUMANEVAL_FILE) out/check-real-model \
		$(if $(LLAMA_URL),--url "$(LLAMA_URL)",--gguf "$(or $(GGUF),$(SMOL_GGUF))") $(ARGS)
