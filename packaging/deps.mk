# Debian 12 packages, by what they are for. `need-X` names any that are missing.

packages-build := gcc libc6-dev pkg-config libelf-dev libzstd-dev zlib1g-dev libjansson-dev \
	libxxhash-dev libiberty-dev libdw-dev libnanopb-dev
packages-run := libgoogle-perftools4 google-perftools libjemalloc2 libjemalloc-dev libmimalloc2.0 \
	binutils file perl python3 python3-matplotlib python3-tomlkit python3-bs4 python3-wcwidth libunwind8
packages-perf := linux-perf zstd
packages-test := libcmocka-dev python3-pytest g++
packages-deb := dpkg-dev
packages-lint := clang-format clang-tidy shellcheck flake8 mypy
packages-fuzz := clang libclang-rt-dev
packages-browser := chromium
packages-patch := git flex bison xz-utils libunwind-dev
packages-record := linux-source-6.1 xz-utils flex bison bc

.PHONY: deps
deps: ## install the packages for building, benchmarking and testing
	$(Q)packaging/packages.sh install $(foreach set,build run perf test deb,$(packages-$(set)))

deps-%:
	$(Q)packaging/packages.sh install $(packages-$*)

need-%:
	$(Q)packaging/packages.sh check $(if $(filter build run perf test deb,$*),deps,deps-$*) $(packages-$*)
