# Each command installs the system packages that it lacks. Only `install` writes to the user's R library.

# Cargo's output is outside the sources, which R CMD build copies whole. src/Makevars has the same default.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/alchemy
export CARGO_TARGET_DIR ?= $(CACHE)/target
export PATH := $(PATH):$(HOME)/.cargo/bin

LIBRARY := $(CURDIR)/build/library
RSCRIPT := R_LIBS="$(LIBRARY)$(if $(R_LIBS),:$(R_LIBS))" Rscript
NEEDS := bash tools/install-needs.sh
WORKSPACE := --manifest-path rust/Cargo.toml --workspace --locked
TEST_PACKAGES := testthat knitr purrr foreach R6 tibble
R_VERSIONS := 4.5 4.6

.PHONY: demo install library test test-rust test-r test-transparency test-versions lint check bench document clean
# The targets share src/, apt's lock and cargo's.
.NOTPARALLEL:

demo: library
	$(RSCRIPT) bench/demo.R

install:
	$(NEEDS)
	R CMD INSTALL --clean .

library:
	$(NEEDS)
	mkdir -p "$(LIBRARY)"
	R CMD INSTALL --clean --library="$(LIBRARY)" .

test: test-rust test-r test-transparency

test-rust:
	$(NEEDS)
	cargo test $(WORKSPACE)

test-r: library
	$(NEEDS) $(TEST_PACKAGES)
	cd tests && NOT_CRAN=true $(RSCRIPT) testthat.R

test-transparency: library
	$(NEEDS) $(TEST_PACKAGES)
	$(RSCRIPT) tools/compare-with-r.R

test-versions: $(R_VERSIONS:%=test-version-%)

test-version-%: $(CACHE)/r-%/bin/R
	mkdir -p "$(LIBRARY)-$*"
	micromamba run -p "$(CACHE)/r-$*" R CMD INSTALL --clean --library="$(LIBRARY)-$*" .
	R_LIBS="$(LIBRARY)-$*" micromamba run -p "$(CACHE)/r-$*" Rscript tools/compare-with-r.R

.PRECIOUS: $(CACHE)/r-%/bin/R
$(CACHE)/r-%/bin/R:
	@command -v micromamba > /dev/null || { echo "Install micromamba, which is used to get R $*." >&2; exit 1; }
	micromamba create -y -p "$(CACHE)/r-$*" --override-channels -c conda-forge "r-base=$*"

lint:
	$(NEEDS) lintr
	cargo fmt --manifest-path rust/Cargo.toml --all --check
	cargo check $(WORKSPACE) --all-targets
	cargo clippy $(WORKSPACE) --all-targets -- -D warnings
	Rscript tools/lint.R

# R CMD check exits with 0 after a warning, so its log decides. An empty repository keeps it from downloading an index.
check:
	$(NEEDS) $(TEST_PACKAGES) rmarkdown pandoc qpdf
	rm -rf build/check
	mkdir -p build/check/src/contrib
	touch build/check/src/contrib/PACKAGES
	echo 'options(repos = "file://$(CURDIR)/build/check")' > build/check/offline.R
	cd build/check && R CMD build "$(CURDIR)"
	cd build/check && R_PROFILE_USER="$$PWD/offline.R" R CMD check --no-manual alchemy_*.tar.gz
	grep -Eq '^Status: (OK|[0-9]+ NOTEs?)$$' build/check/alchemy.Rcheck/00check.log

# For example: make bench ARGS="--group=map --with=r,c"
bench: library
	$(RSCRIPT) bench/measure.R $(ARGS)

document: library
	$(RSCRIPT) tools/document-functions.R > build/alchemy-functions.Rd
	mv build/alchemy-functions.Rd man/

clean:
	rm -rf build
