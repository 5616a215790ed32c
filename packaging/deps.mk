# packages.txt lists what each set needs. `need-X` names whatever is missing from set X.

PACKAGER = CC="$(CC)" PYTHON="$(PYTHON)" packaging/packages.sh
USUAL_SETS := build run perf test deb

.PHONY: deps
deps: ## install the packages for building, benchmarking and testing
	$(Q)$(PACKAGER) install $(USUAL_SETS)

# Several sets go in at once as deps-lint+browser.
deps-%:
	$(Q)$(PACKAGER) install $(subst +, ,$*)

need-%:
	$(Q)$(PACKAGER) check $(if $(filter $(USUAL_SETS),$*),deps,deps-$*) $*
