// SPDX-License-Identifier: GPL-2.0
/* /dev/ptcap: copies arguments in and out, and leaves the rest to the session. */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "chardev.h"
#include "session.h"
#include "trigger.h"
#include "unit.h"

union argument {
	struct ptcap_caps caps;
	struct ptcap_setup setup;
	struct ptcap_cpu cpu;
	struct ptcap_state state;
	struct ptcap_trigger trigger;
	struct ptcap_trigger_policy policy;
};

static int ptcap_open(struct inode *inode, struct file *file)
{
	file->private_data = ptcap_session_open();
	return file->private_data ? nonseekable_open(inode, file) : -ENOMEM;
}

static int ptcap_release(struct inode *inode, struct file *file)
{
	ptcap_session_close(file->private_data);
	return 0;
}

static int dispatch(struct ptcap_session *session, unsigned int command, union argument *arg)
{
	switch (command) {
	case PTCAP_IOC_CAPS:
		arg->caps = ptcap_caps;
		if (session->privileged)
			arg->caps.flags |= PTCAP_CAP_PRIVILEGED;
		return 0;
	case PTCAP_IOC_SETUP:
		return ptcap_session_setup(session, &arg->setup);
	case PTCAP_IOC_ADD_CPU:
		return ptcap_session_add_cpu(session, &arg->cpu);
	case PTCAP_IOC_START:
		return ptcap_session_start(session);
	case PTCAP_IOC_STOP:
		ptcap_session_stop(session);
		return 0;
	case PTCAP_IOC_FLUSH:
		ptcap_unit_flush_all(session);
		return 0;
	case PTCAP_IOC_STATE:
		ptcap_session_report(session, &arg->state);
		return 0;
	case PTCAP_IOC_ADD_TRIGGER:
		return ptcap_triggers_add(session, &arg->trigger);
	case PTCAP_IOC_TRIGGER_POLICY:
		return ptcap_triggers_set_policy(session, &arg->policy);
	default:
		return -ENOTTY;
	}
}

static long ptcap_ioctl(struct file *file, unsigned int command, unsigned long value)
{
	struct ptcap_session *session = file->private_data;
	void __user *user = (void __user *)value;
	size_t size = _IOC_SIZE(command);
	union argument arg;
	int err;

	if (_IOC_TYPE(command) != PTCAP_IOC_MAGIC || size > sizeof(arg))
		return -ENOTTY;
	if (!(file->f_mode & FMODE_WRITE) && _IOC_DIR(command) != _IOC_READ)
		return -EBADF;
	if (_IOC_DIR(command) == _IOC_NONE && value)
		return -EINVAL;
	memset(&arg, 0, sizeof(arg));
	if (_IOC_DIR(command) == _IOC_WRITE && copy_from_user(&arg, user, size))
		return -EFAULT;

	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	err = dispatch(session, command, &arg);
	mutex_unlock(&session->lock);

	if (!err && _IOC_DIR(command) == _IOC_READ && copy_to_user(user, &arg, size))
		return -EFAULT;
	return err;
}

static int ptcap_mmap(struct file *file, struct vm_area_struct *vma)
{
	u64 offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	unsigned long cpu = offset >> PTCAP_MAP_CPU_SHIFT;
	unsigned int kind = offset >> PTCAP_MAP_KIND_SHIFT & 3;
	struct ptcap_ring *ring = ptcap_session_ring(file->private_data, cpu);

	if (!ring || offset != PTCAP_MAP_OFFSET(cpu, kind))
		return -EINVAL;
	return ptcap_ring_mmap(ring, kind, vma);
}

static __poll_t ptcap_poll(struct file *file, poll_table *table)
{
	struct ptcap_session *session = file->private_data;

	poll_wait(file, &session->readers, table);
	return ptcap_session_poll(session);
}

static const struct file_operations ptcap_fops = {
	.owner = THIS_MODULE,
	.open = ptcap_open,
	.release = ptcap_release,
	.unlocked_ioctl = ptcap_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = ptcap_mmap,
	.poll = ptcap_poll,
};

struct ptcap_session *ptcap_chardev_session(unsigned int fd)
{
	struct ptcap_session *session = NULL;
	struct file *file = fget(fd);

	if (!file)
		return NULL;
	if (file->f_op == &ptcap_fops && (file->f_mode & FMODE_WRITE))
		session = ptcap_session_get(file->private_data);
	fput(file);
	return session;
}

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &ptcap_fops,
	.mode = 0600,
};

int ptcap_chardev_init(void)
{
	return misc_register(&device);
}

void ptcap_chardev_exit(void)
{
	misc_deregister(&device);
}
