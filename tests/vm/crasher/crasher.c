// SPDX-License-Identifier: GPL-2.0
/* Crashes the PT machine three calls deep. Write to /proc/crasher. */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/smp.h>
#include <linux/uaccess.h>

static int *nowhere;
static bool stuck;

#define STEP noinline __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static STEP void crasher_third(bool fault)
{
	if (!fault)
		panic("on request");
	WRITE_ONCE(*READ_ONCE(nowhere), 1);
}

static STEP void crasher_second(bool fault)
{
	crasher_third(fault);
}

static STEP void crasher_first(bool fault)
{
	crasher_second(fault);
}

static STEP void crasher_witness(void)
{
	barrier();
}

/* Long enough to span several timing packets. */
static STEP void crasher_testify(void *unused)
{
	for (int i = 0; i < 50000; i++)
		crasher_witness();
}

/* Interrupts stay off, so this CPU cannot answer. */
static STEP void crasher_hang(void *unused)
{
	crasher_testify(NULL);
	WRITE_ONCE(stuck, true);
	for (;;)
		native_halt();
}

/* "fault", "panic", or "hang": a panic while CPU 1 is stuck. Write it from CPU 0. */
static ssize_t crash(struct file *file, const char __user *how, size_t size, loff_t *position)
{
	char letter;

	if (get_user(letter, how))
		return -EFAULT;
	if (letter == 'h') {
		smp_call_function_single(1, crasher_hang, NULL, false);
		while (!READ_ONCE(stuck))
			cpu_relax();
	} else {
		smp_call_function_single(1, crasher_testify, NULL, true);
	}
	crasher_first(letter == 'f');
	return size;
}

static int __init crasher_init(void)
{
	static const struct proc_ops operations = { .proc_write = crash };

	return proc_create(KBUILD_MODNAME, 0200, NULL, &operations) ? 0 : -ENOMEM;
}

module_init(crasher_init);
MODULE_DESCRIPTION("Crashes the kernel for ptcap's tests");
MODULE_LICENSE("GPL");
