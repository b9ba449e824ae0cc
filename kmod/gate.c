// SPDX-License-Identifier: GPL-2.0
/*
 * The gate is a perf PMU that counts nothing. perf schedules its events as it would any other, and
 * so decides for us who may be traced, follows forks, lets go at a setuid exec, and places address
 * filters. We only switch the session's ring on and off.
 */
#include <linux/device.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "chardev.h"
#include "compat.h"
#include "gate.h"
#include "session.h"
#include "unit.h"

static struct ptcap_gate *gate_of(struct perf_event *event)
{
	return event->pmu_private;
}

static u64 unfiltered_ctl(struct perf_event *event)
{
	return gate_of(event)->session->ctl | (event->attr.exclude_kernel ? 0 : PTCAP_CTL_OS) |
	       (event->attr.exclude_user ? 0 : PTCAP_CTL_USER);
}

/* perf makes its own checks on the caller. These are on whoever opened the device. */
static int check_rights(struct perf_event *event, const struct ptcap_session *session)
{
	bool kernel = !event->attr.exclude_kernel;

	if (!ptcap_session_mode(session))
		return -EBADFD;
	if ((kernel || !(event->attach_state & PERF_ATTACH_TASK)) && !session->privileged)
		return -EACCES;
	return kernel ? security_locked_down(LOCKDOWN_PERF) : 0;
}

static struct ptcap_session *session_named_by(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct ptcap_session *session;
	int err;

	if (event->parent)
		return ptcap_session_get(gate_of(event->parent)->session);

	if (attr->config || attr->config1 > INT_MAX || attr->config2 || attr->freq ||
	    has_branch_stack(event))
		return ERR_PTR(-EINVAL);
	session = ptcap_chardev_session(attr->config1);
	if (!session)
		return ERR_PTR(-EBADF);
	err = check_rights(event, session);
	if (err) {
		ptcap_session_put(session);
		return ERR_PTR(err);
	}
	return session;
}

static void gate_destroy(struct perf_event *event)
{
	struct ptcap_gate *gate = gate_of(event);

	/* Some kernels come here twice when an open fails late. */
	event->destroy = NULL;
	ptcap_session_put(gate->session);
	kfree(gate);
}

static int gate_init(struct perf_event *event)
{
	struct ptcap_session *session;
	struct ptcap_gate *gate;

	if (event->attr.type != (u32)event->pmu->type)
		return -ENOENT;
	session = session_named_by(event);
	if (IS_ERR(session))
		return PTR_ERR(session);
	gate = kzalloc(sizeof(*gate), GFP_KERNEL_ACCOUNT);
	if (!gate) {
		ptcap_session_put(session);
		return -ENOMEM;
	}

	gate->session = session;
	event->pmu_private = gate;
	event->destroy = gate_destroy;
	gate->scope.ctl = unfiltered_ctl(event);
	return 0;
}

static int gate_check_filters(struct list_head *filters)
{
	struct perf_addr_filter *filter;
	unsigned int count = 0;

	list_for_each_entry(filter, filters, entry)
		if (++count > ptcap_caps.addr_ranges || !filter->size ||
		    filter->action == PERF_ADDR_FILTER_ACTION_START)
			return -EOPNOTSUPP;
	return 0;
}

static void gate_sync_filters(struct perf_event *event)
{
	struct ptcap_scope scope = { .ctl = unfiltered_ctl(event) };
	struct perf_addr_filter *filter;
	unsigned int i = 0;

	list_for_each_entry(filter, &perf_event_addr_filters(event)->list, entry) {
		const struct perf_addr_filter_range *range = &event->addr_filter_ranges[i];
		bool unmapped = filter->path.dentry && !range->start;

		ptcap_canonical_range(range->start, unmapped ? 0 : range->size,
				      boot_cpu_data.x86_virt_bits, scope.ranges[i]);
		scope.ctl |= filter->action == PERF_ADDR_FILTER_ACTION_STOP ? PTCAP_CTL_STOP(i) :
									      PTCAP_CTL_FILTER(i);
		i++;
	}
	gate_of(event)->scope = scope;
}

static void gate_start(struct perf_event *event, int flags)
{
	if (!in_nmi())
		perf_event_addr_filters_sync(event);
	event->hw.state = 0;
	ptcap_unit_set_gate(gate_of(event), true);
}

static void gate_stop(struct perf_event *event, int flags)
{
	ptcap_unit_set_gate(gate_of(event), false);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

/*
 * When it switches between two tasks whose events are clones, perf swaps their contexts and tells
 * no PMU. The next task would be traced under the last one's name and with its address filters.
 * A pinned context is never swapped; perf holds the lock of this one around add and del.
 */
static int gate_add(struct perf_event *event, int flags)
{
	event->ctx->pin_count++;
	ptcap_unit_add_gate(gate_of(event));
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		gate_start(event, 0);
	return 0;
}

static void gate_del(struct perf_event *event, int flags)
{
	gate_stop(event, PERF_EF_UPDATE);
	ptcap_unit_remove_gate(gate_of(event));
	event->ctx->pin_count--;
}

static void gate_read(struct perf_event *event)
{
}

/* We never declare a trace started, so perf names the thread (ITRACE_START) before every add. */
static const struct pmu gate_template = {
	.module = THIS_MODULE,
	.capabilities = PERF_PMU_CAP_ITRACE,
	.task_ctx_nr = perf_sw_context,
	.event_init = gate_init,
	.add = gate_add,
	.del = gate_del,
	.start = gate_start,
	.stop = gate_stop,
	.read = gate_read,
	.addr_filters_validate = gate_check_filters,
	.addr_filters_sync = gate_sync_filters,
};

/* On the heap, since it may have to outlive the module. */
static struct pmu *gate_pmu;

int ptcap_gate_init(void)
{
	int err;

	gate_pmu = kmemdup(&gate_template, sizeof(gate_template), GFP_KERNEL);
	if (!gate_pmu)
		return -ENOMEM;
	gate_pmu->nr_addr_filters = ptcap_caps.addr_ranges;
	err = perf_pmu_register(gate_pmu, PTCAP_GATE_PMU, -1);
	if (err) {
		kfree(gate_pmu);
		return err;
	}
	ptcap_caps.gate_pmu_type = gate_pmu->type;
	return 0;
}

void ptcap_gate_exit(void)
{
	unregister_and_free_pmu(gate_pmu);
}

/* perf exports no lookup, but all PMUs are devices on the bus that ours is on. */
int ptcap_gate_find_pmu(const char *name)
{
	struct device *device = bus_find_device_by_name(gate_pmu->dev->bus, NULL, name);
	const struct pmu *pmu;
	int type;

	if (!device)
		return -ENODEV;
	pmu = dev_get_drvdata(device);
	type = pmu->type;
	put_device(device);
	return type;
}
