# SPDX-License-Identifier: MIT

KDIR ?= /lib/modules/$(shell uname -r)/build
MODULE_SOURCES := Kbuild $(wildcard include/uapi/*.h kmod/*.[ch])

.PHONY: module clean-module
all: $(if $(wildcard $(KDIR)/Makefile),module)
clean: clean-module

# Kbuild has its own meaning for O, so it gets no variable from here but through KBUILD_ARGS.
module: MAKEOVERRIDES :=
module:
	@test -e "$(KDIR)/Makefile" || { echo "no kernel headers in $(KDIR):" \
		"install this kernel's (linux-headers-$$(uname -r)), or set KDIR" >&2; exit 1; }
	env -u O $(MAKE) -C "$(KDIR)" M="$(CURDIR)" $(KBUILD_ARGS) modules

clean-module:
	$(RM) ptcap.ko ptcap.o ptcap.mod* .ptcap.*.cmd .module-common.o ..module-common.o.cmd \
		Module.symvers .Module.symvers.cmd modules.order .modules.order.cmd kmod/*.o kmod/.*.cmd

.PHONY: stress bench-capture check-hardware
stress: test-programs
	BUILD=$(abspath $(O)) tests/stress/run

bench-capture: programs
	BUILD=$(abspath $(O)) tests/bench/capture

check-hardware: programs workloads module
	BUILD=$(abspath $(O)) tests/hardware/run
