# SPDX-License-Identifier: MIT

VERSION := 0.1.0
O ?= build
CFLAGS ?= -O2 -g

PACKAGES := libelf libdw libzstd libtraceevent libmnl inih
WARNINGS := -Wall -Wextra -Werror
SHAREABLE := -fPIC -fvisibility=hidden
INCLUDES := -D_GNU_SOURCE -DPTCAP_VERSION='"$(VERSION)"' -Iuser -Iinclude
ALL_CFLAGS = -std=gnu11 -pthread $(SHAREABLE) $(WARNINGS) $(INCLUDES) $(SANITIZE) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZE) $(LDFLAGS)
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lZydis -lunistring -liberty -lm

objects = $(patsubst %.c,$(O)/%.o,$(wildcard $(1)))

CORE := $(filter-out $(O)/user/cmd/%,$(call objects,user/*/*.c))
PROGRAMS := $(patsubst user/cmd/%.c,$(O)/%,$(wildcard user/cmd/ptcap.c user/cmd/ptcap-decode.c))

.PHONY: all programs clean
all: programs
programs: $(PROGRAMS)

$(O)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(O)/core.a: $(CORE)
	$(RM) $@
	$(AR) rcs $@ $^

$(O)/ptcap: $(call objects,user/cmd/ptcap.c user/cmd/record_*.c user/cmd/messages.c) $(O)/core.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(O)/ptcap-decode: $(call objects,user/cmd/ptcap-decode.c user/cmd/decode_*.c user/cmd/messages.c) $(O)/core.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

clean:
	$(RM) -r $(O)

include kmod/module.mk
include user/install.mk
include user/lib/library.mk
include tests/tests.mk
-include $(wildcard $(O)/*/*/*.d)
