// SPDX-License-Identifier: MIT
/*
 * Runs different code at the same addresses: each library on the command line, then two functions
 * that it makes itself and notes in a jitdump. Like real compilers, it stamps those with the TSC if
 * JITDUMP_USE_ARCH_TIMESTAMP is set.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define PAGE 4096

static uint64_t uses_tsc;

static uint64_t stamp(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return uses_tsc ? __rdtsc() : now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void make_and_run(FILE *dump, void *page, const char *name, const char *code, size_t size)
{
	static uint64_t index;
	uint64_t length = strlen(name) + 1, address = (uintptr_t)page, pid = getpid();
	const uint64_t record[] = { (56 + length + size) << 32,
				    stamp(),
				    pid << 32 | pid,
				    address,
				    address,
				    size,
				    index++ };

	memcpy(page, code, size);
	fwrite(record, sizeof(record), 1, dump);
	fwrite(name, length, 1, dump);
	fwrite(code, size, 1, dump);
	fflush(dump);
	usleep(20000);
	((void (*)(void))page)();
	usleep(20000);
}

static int compile(void)
{
	const uint64_t header[] = { 1ULL << 32 | 0x4a695444, 62ULL << 32 | 40,
				    (uint64_t)getpid() << 32, stamp(), uses_tsc };
	void *page = mmap(NULL, PAGE, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	FILE *dump;

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	if (!dump || page == MAP_FAILED || !fwrite(header, sizeof(header), 1, dump) ||
	    mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		return 1;
	/* A loop of three rounds, then two jumps in a row. */
	make_and_run(dump, page, "jit_loop", "\xb1\x03\xfe\xc9\x75\xfc\xc3", 7);
	make_and_run(dump, page, "jit_jumps", "\xeb\x01\xcc\xeb\x01\xcc\xc3", 7);
	return fclose(dump);
}

int main(int argc, char **argv)
{
	uses_tsc = !!getenv("JITDUMP_USE_ARCH_TIMESTAMP");
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*entry)(void) = library ? (void (*)(void))dlsym(library, "entry") : NULL;

		if (!entry)
			return 1;
		printf("%p\n", entry);
		entry();
		dlclose(library);
	}
	return compile();
}
