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

# Programs to trace. They are built the same way whatever the flags of the product.
WORKLOADS := $(patsubst tests/%.c,$(O)/%,$(wildcard tests/workloads/*.c))

.PHONY: workloads
workloads: $(WORKLOADS)
test-programs: workloads

$(O)/workloads/i386: WORKLOAD_FLAGS := -m32 -nostdlib -static -fno-pic -e start
$(O)/workloads/magic: WORKLOAD_FLAGS := -static-pie
$(O)/workloads/%: tests/workloads/%.c
	@mkdir -p $(@D)
	$(CC) -O1 -g -pthread $(WARNINGS) $(WORKLOAD_FLAGS) -o $@ $<

$(O)/workloads/stacks: WORKLOAD_FLAGS := -O2 -no-pie -fcf-protection -Wl,-z,ibtplt
workloads: $(O)/workloads/throws
$(O)/workloads/throws: tests/workloads/throws.cc
	@mkdir -p $(@D)
	$(CXX) -O2 -g $(WARNINGS) -o $@ $<

FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard tests/fuzz/*_fuzz.c))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

$(FUZZERS): %: %.o $(O)/support.a $(O)/core.a
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS) -lcmocka -lipt

.PHONY: fuzzers sanitized-programs fuzz-programs print-cflags check lint demo bench
fuzzers: $(FUZZERS)

sanitized-programs:
	$(MAKE) O=$(O)/sanitized CFLAGS='-O1 -g' SANITIZE='$(SANITIZERS)' test-programs

fuzz-programs:
	$(MAKE) O=$(O)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' fuzzers

print-cflags:
	$(info -std=gnu11 $(INCLUDES) -Itests)

check:
	@tests/setup
	@tests/run $(TESTS)

lint:
	@tests/setup
	@tests/lint $(FILES)

demo:
	@tests/demo

bench:
	@tests/setup
	@tests/bench/run $(BENCH)

# One program as coverage tools, BOLT and Debian's AutoFDO each want it.
PROFILED := $(addprefix $(O)/workloads/profiled-,plain relocs dwarf4)
workloads: $(PROFILED)
$(O)/workloads/profiled-plain: WORKLOAD_FLAGS := -O0
$(O)/workloads/profiled-relocs: WORKLOAD_FLAGS := -O2 -Wl,--emit-relocs
$(O)/workloads/profiled-dwarf4: WORKLOAD_FLAGS := -O2 -gdwarf-4 -no-pie
$(PROFILED): tests/workloads/profiled.c
	@mkdir -p $(@D)
	$(CC) -g $(WARNINGS) $(WORKLOAD_FLAGS) -o $@ $<
