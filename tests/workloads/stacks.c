// SPDX-License-Identifier: MIT
/*
 * Moves through its stack in every way that a program can. Each at_*() is a probe: tests know which
 * calls must lie under it. Usage: stacks [deep]
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline)) static
#else
#define KEPT __attribute__((noipa)) static
#endif

/* Something to do after a call, so that it is no tail call. */
#define WORK() (sum++)
#define PROBE(name)          \
	KEPT void name(void) \
	{                    \
		WORK();      \
	}

static volatile unsigned long sum;
static jmp_buf escape;
static sigjmp_buf rescue;

PROBE(at_tail)
PROBE(at_bounce)
PROBE(at_landing)
PROBE(at_doubt)
PROBE(at_handler)
PROBE(at_rescue)
PROBE(at_ping)
PROBE(at_pong)
PROBE(at_twin)
PROBE(at_scheduler)
PROBE(at_child)
PROBE(at_bottom)
PROBE(at_retpoline)
PROBE(at_end)
PROBE(hostile)

KEPT unsigned int fib(unsigned int n)
{
	unsigned int result = n < 2 ? n : fib(n - 1) + fib(n - 2);

	WORK();
	return result;
}

KEPT void tail_second(void)
{
	at_tail();
	WORK();
}

KEPT void tail_first(void)
{
	WORK();
	tail_second();
}

KEPT void odd(int n);

KEPT void even(int n)
{
	if (n) {
		odd(n - 1);
		return;
	}
	at_bounce();
	WORK();
}

KEPT void odd(int n)
{
	even(n - 1);
}

KEPT void fall(int depth)
{
	if (depth > 0)
		fall(depth - 1);
	else if (depth == 0)
		longjmp(escape, 1);
	WORK();
}

KEPT void jumper(void)
{
	for (volatile int i = 0; i < 50; i++) {
		if (!setjmp(escape))
			fall(5);
		at_landing();
	}
}

/* The trace cannot show which of its frames the jump goes to. */
KEPT void nest(int depth)
{
	if (depth == 2 && setjmp(escape)) {
		at_doubt();
		return;
	}
	if (depth)
		nest(depth - 1);
	else
		fall(0);
	WORK();
}

KEPT void on_signal(int number)
{
	at_handler();
	if (number == SIGILL)
		siglongjmp(rescue, 1);
	WORK();
}

KEPT void signalled(void)
{
	signal(SIGUSR1, on_signal);
	kill(getpid(), SIGUSR1);
	WORK();
}

KEPT void trap(void)
{
	__asm__ volatile("nop; ud2");
}

KEPT void faulty(void)
{
	signal(SIGILL, on_signal);
	if (!sigsetjmp(rescue, 1))
		trap();
	at_rescue();
	WORK();
}

#define NR_COROUTINES 4
#define TURNS 10

static ucontext_t home, contexts[NR_COROUTINES];
static char stacks[NR_COROUTINES][16384];
static int current;

KEPT void yield(void)
{
	swapcontext(&contexts[current], &home);
	WORK();
}

#define COROUTINE(name, probe)                    \
	KEPT void name(void)                      \
	{                                         \
		for (int i = 0; i < TURNS; i++) { \
			probe();                  \
			yield();                  \
		}                                 \
	}

COROUTINE(ping, at_ping)
COROUTINE(pong, at_pong)
COROUTINE(twin, at_twin)

KEPT void scheduler(void)
{
	void (*const bodies[NR_COROUTINES])(void) = { ping, pong, twin, twin };

	for (current = 0; current < NR_COROUTINES; current++) {
		ucontext_t *context = &contexts[current];

		getcontext(context);
		context->uc_stack =
			(stack_t){ .ss_sp = stacks[current], .ss_size = sizeof(*stacks) };
		context->uc_link = &home;
		makecontext(context, bodies[current], 0);
	}
	for (int i = 0; i < (TURNS + 1) * NR_COROUTINES; i++) {
		current = i % NR_COROUTINES;
		swapcontext(&home, &contexts[current]);
		at_scheduler();
	}
}

KEPT void parent(void)
{
	if (!fork()) {
		at_child();
		_exit(0);
	}
	wait(NULL);
	WORK();
}

void through_retpoline(void (*function)(void));
__asm__(".text\n"
	".type through_retpoline, @function\n"
	"through_retpoline:\n"
	"	call 2f\n"
	"1:	pause\n"
	"	jmp 1b\n"
	"2:	mov %rdi, (%rsp)\n"
	"	ret\n"
	".size through_retpoline, . - through_retpoline\n");

/* Long enough for a small ring to keep only the way back. */
KEPT void dive(int depth)
{
	if (depth) {
		dive(depth - 1);
	} else {
		for (int i = 0; i < 100000; i++)
			at_bottom();
	}
	WORK();
}

KEPT void diver(void)
{
	dive(3);
	WORK();
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "deep")) {
		diver();
	} else {
		sum += fib(20);
		tail_first();
		even(1000);
		jumper();
		nest(4);
		signalled();
		faulty();
		scheduler();
		through_retpoline(at_retpoline);
		hostile();
		if (argc > 1)
			parent();
	}
	at_end();
	return 0;
}
