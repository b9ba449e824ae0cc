# SPDX-License-Identifier: MIT

ABI := 0
SONAME := libptcap.so.$(ABI)
LIBRARIES := $(O)/$(SONAME) $(O)/libptcap.so $(O)/libptcap.a
LIBRARY_PACKAGES := libelf libdw libzstd libmnl
LIBRARY_LIBS := -lZydis -liberty -pthread
LIBRARY_HEADER := include/ptcap/ptcap.h
EXAMPLE := Documentation/examples/fuzzer.c
OBJCOPY ?= objcopy
LIBDIR ?= $(PREFIX)/lib

.PHONY: library install-library uninstall-library
all: library
test-programs: $(if $(SANITIZE),,library)
library: $(LIBRARIES)

# The programs' own objects, as far as the interface reaches them, with every other name made local.
$(O)/libptcap.o: $(call objects,user/lib/*.c) $(O)/core.a
	$(CC) -r -nostdlib -Wl,--force-group-allocation -o $@.all $^
	$(OBJCOPY) --wildcard --keep-global-symbol='ptcap_*' $@.all $@
	$(RM) $@.all

$(O)/libptcap.a: $(O)/libptcap.o
	$(RM) $@
	$(AR) rcs $@ $^

$(O)/$(SONAME): $(O)/libptcap.o
	$(CC) $(ALL_LDFLAGS) -shared -Wl,-soname,$(SONAME),--exclude-libs,ALL,-z,defs -o $@ $^ \
		$(shell pkg-config --libs $(LIBRARY_PACKAGES)) $(LIBRARY_LIBS)

$(O)/libptcap.so: $(O)/$(SONAME)
	ln -sf $(SONAME) $@

install: install-library
install-library: library
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(O)/$(SONAME) $(O)/libptcap.a
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libptcap.so"
	$(INSTALL) -D -m 644 $(LIBRARY_HEADER) "$(DESTDIR)$(PREFIX)/$(LIBRARY_HEADER)"
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man3" Documentation/libptcap.3
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/libptcap/examples" $(EXAMPLE)
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
		-e 's|@PACKAGES@|$(LIBRARY_PACKAGES)|; s|@LIBS@|$(LIBRARY_LIBS)|' user/lib/ptcap.pc.in | \
		$(INSTALL) -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/ptcap.pc"
# The loader finds libraries in its own directories, /usr/local/lib among them, only through its cache.
	if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ] && \
		grep -rqxF "$(LIBDIR)" /etc/ld.so.conf*; then /sbin/ldconfig; fi

uninstall: uninstall-library
uninstall-library:
	cd "$(DESTDIR)$(LIBDIR)" && $(RM) $(notdir $(LIBRARIES)) pkgconfig/ptcap.pc
	cd "$(DESTDIR)$(PREFIX)" && $(RM) -r include/ptcap share/doc/libptcap share/man/man3/libptcap.3

.PHONY: bench-restart
bench-restart: $(O)/tests/bench/restart_tool
	BUILD=$(abspath $(O)) tests/bench/restart
