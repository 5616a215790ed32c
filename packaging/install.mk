# Installing. mapbench finds PREFIX/lib/mapbench from its own path, so the tree can be moved.

MAN_PAGE := build/share/man/man1/mapbench.1
COMPLETION := build/share/bash-completion/completions/mapbench
MANUAL := $(addprefix build/share/doc/mapbench/,README.md CHANGELOG.md LICENSE $(wildcard docs/*))
PKG_CONFIG := build/share/pkgconfig/mapbench.pc
KIT := build/include/mapbench.h $(PKG_CONFIG) $(addprefix build/share/mapbench/,$(wildcard examples/*))
DATA := $(KIT) $(RESOURCES) $(MAN_PAGE) $(COMPLETION) $(MANUAL)
PROGRAMS := $(filter $(LIB)/workloads/string-table-%,$(RESOURCES))
ROOT = $(DESTDIR)$(PREFIX)

$(MAN_PAGE): build/mapbench packaging/manpage.sh
	$(Q)mkdir -p $(@D) && packaging/manpage.sh $< >$@

$(COMPLETION): packaging/completion.bash
	$(Q)install -D -m 644 $< $@

$(PKG_CONFIG): packaging/mapbench.pc Makefile
	$(Q)mkdir -p $(@D) && sed 's/@VERSION@/$(VERSION)/' $< >$@

build/include/%: include/%
	$(Q)install -D -m 644 $< $@

build/share/mapbench/%: %
	$(Q)install -D -m 644 $< $@

build/share/doc/mapbench/%: %
	$(Q)install -D -m 644 $< $@

.PHONY: install uninstall deb
# Not stripped: pprof names the allocating functions from this binary.
install: all $(DATA) ## install under DESTDIR and PREFIX (default: /usr/local)
	$(Q)install -D -m 755 build/mapbench "$(ROOT)/bin/mapbench"
	$(Q)for file in $(DATA:build/%=%); do install -D -m 644 build/$$file "$(ROOT)/$$file" || exit; done
	$(Q)chmod 755 $(PROGRAMS:build/%="$(ROOT)/%")

uninstall: ## remove what install put there
	$(Q)rm -f "$(ROOT)/bin/mapbench" $(patsubst build/%,"$(ROOT)/%",$(MAN_PAGE) $(COMPLETION) $(KIT))
	$(Q)rm -rf "$(ROOT)/lib/mapbench" "$(ROOT)/share/mapbench" "$(ROOT)/share/doc/mapbench"

deb: all need-deb ## build a Debian package in build/
	$(Q)rm -rf build/deb
	$(Q)$(MAKE) --no-print-directory install DESTDIR=build/deb/debian/mapbench PREFIX=/usr
	$(Q)packaging/deb.sh build/deb $(VERSION)
