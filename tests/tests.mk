# SPDX-License-Identifier: MIT

UNIT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard tests/*/*_test.c))
TEST_TOOLS := $(patsubst %.c,$(O)/%,$(wildcard tests/*/*_tool.c))
TEST_SUPPORT := $(call objects,tests/support/*.c)

.PHONY: test-programs
test-programs: programs $(UNIT_TESTS) $(TEST_TOOLS)

$(O)/tests/%.o: INCLUDES += -Itests

$(O)/support.a: $(TEST_SUPPORT)
	$(RM) $@
	$(AR) rcs $@ $^

$(UNIT_TESTS) $(TEST_TOOLS): %: %.o $(O)/support.a $(O)/core.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) -lcmocka -lipt
