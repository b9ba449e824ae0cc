// SPDX-License-Identifier: MIT
// Throws through frames with and without destructors. Each at_*() is a probe, as in stacks.c.
#include <stdexcept>

#define KEPT extern "C" __attribute__((noipa))

static volatile int sum;

KEPT void at_cleanup() { sum++; }
KEPT void at_catch() { sum++; }
KEPT void at_end() { sum++; }

struct guard {
	~guard() { at_cleanup(); }
};

KEPT void thrower(int depth)
{
	if (!depth)
		throw std::runtime_error("thrown");
	if (depth > 0)
		thrower(depth - 1);
	sum++;
}

KEPT void guarded()
{
	guard held;

	thrower(3);
}

KEPT void catcher()
{
	try {
		guarded();
	} catch (const std::exception &) {
		at_catch();
	}
	sum++;
}

int main()
{
	for (int i = 0; i < 5; i++)
		catcher();
	at_end();
	return 0;
}
