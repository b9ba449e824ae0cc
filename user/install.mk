# SPDX-License-Identifier: MIT

PREFIX ?= /usr/local
INSTALL ?= install
DKMS ?= dkms
DKMS_SOURCE_TREE ?= /usr/src

SOURCE_DIR = $(DESTDIR)$(PREFIX)/src/ptcap-$(VERSION)
COMPLETIONS_DIR = $(DESTDIR)$(PREFIX)/share/bash-completion/completions
MANUAL_DIR = $(DESTDIR)$(PREFIX)/share/man/man1
DKMS_COPY = $(DKMS_SOURCE_TREE)/ptcap-$(VERSION)
MANUALS := $(wildcard Documentation/*.1)
PACKAGE_TREE := $(O)/deb/ptcap-$(VERSION)

.PHONY: install install-module-source uninstall dkms-install dkms-uninstall deb

install: programs install-module-source
	$(INSTALL) -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(PROGRAMS)
	$(INSTALL) -D -m 644 -t "$(MANUAL_DIR)" $(MANUALS)
	$(INSTALL) -D -m 644 user/cmd/completion.bash "$(COMPLETIONS_DIR)/ptcap"
	ln -sf ptcap "$(COMPLETIONS_DIR)/ptcap-decode"

install-module-source:
	for file in dkms.conf $(MODULE_SOURCES); do \
		$(INSTALL) -D -m 644 $$file "$(SOURCE_DIR)/$$file" || exit; \
	done

uninstall:
	cd "$(DESTDIR)$(PREFIX)/bin" && $(RM) $(notdir $(PROGRAMS))
	cd "$(COMPLETIONS_DIR)" && $(RM) $(notdir $(PROGRAMS))
	cd "$(MANUAL_DIR)" && $(RM) $(notdir $(MANUALS))
	$(RM) -r "$(SOURCE_DIR)"

# DKMS builds a version only once, so an earlier build of this one has to go first.
dkms-install: install-module-source dkms-uninstall
	MAKEFLAGS= $(DKMS) install "$(SOURCE_DIR)"

# DKMS leaves its copy of the source behind. That stays only if it is ours or a package's.
dkms-uninstall:
	@command -v $(firstword $(DKMS)) >/dev/null || \
		{ echo "dkms was not found: install it, and run this as root" >&2; exit 1; }
	if $(DKMS) status ptcap/$(VERSION) | grep -q ptcap; then \
		$(DKMS) remove ptcap/$(VERSION) --all || exit; \
		[ "$(DKMS_COPY)" -ef "$(SOURCE_DIR)" ] || dpkg -S "$(DKMS_COPY)" >/dev/null 2>&1 || \
			$(RM) -r "$(DKMS_COPY)"; \
	fi

# dpkg-buildpackage writes in its tree and beside it, so it gets a copy.
deb:
	$(RM) -r $(O)/deb
	mkdir -p $(PACKAGE_TREE)
	cp -r --parents Makefile dkms.conf $(MODULE_SOURCES) kmod/module.mk include user tests \
		debian Documentation $(wildcard README* CHANGELOG*) $(PACKAGE_TREE)
	cd $(PACKAGE_TREE) && env -u O -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	@ls $(O)/deb/*.deb
