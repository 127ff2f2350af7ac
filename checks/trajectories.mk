.PHONY: check-trajectories

check-trajectories: venv ## Have Harbor's own validator judge the trajectories of real sweeps (installs Harbor)
	@scripts/demo-services.sh
	@checks/trajectories_harbor.sh .tools/harbor
	$(BIN)/pytest checks/trajectories.py $(ARGS)
