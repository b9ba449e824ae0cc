// SPDX-License-Identifier: GPL-2.0
/*
 * Only an event made in the kernel can call us back. So user space opens one of its own, which has
 * perf check its rights and find the task, and we make a twin of it.
 */
#include <linux/file.h>
#include <linux/hash.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "trigger.h"
#include "unit.h"

#define CALL_BITS 10
#define CALL_PROBES 8
#define CALL_LEVELS 4U

struct level {
	unsigned long sp;
	u64 start_ns;
};

/* A thread between its ENTRY and its RETURN. Only that thread touches it, unless all are taken. */
struct call {
	int thread; /* 0 if free */
	unsigned int depth;
	bool overflowed; /* so some calls are in no level */
	/* A call that was left by an exception looks like recursion, so each level has a clock. */
	struct level levels[CALL_LEVELS];
};

struct ptcap_triggers {
	struct ptcap_session *session;
	unsigned int nr_events;
	struct perf_event *events[PTCAP_MAX_TRIGGERS];

	/* Used by the handlers, in any context. */
	u64 not_before_ns, min_duration_ns;
	atomic64_t to_skip, hits, missed;
	struct call calls[1 << CALL_BITS];
};

static void count_hit(struct ptcap_triggers *triggers, u64 duration_ns)
{
	struct ptcap_session *session = triggers->session;
	unsigned long flags;

	/* With interrupts off, the ring cannot be taken from this CPU. */
	local_irq_save(flags);
	if (ptcap_unit_follows(session) &&
	    ktime_get_mono_fast_ns() >= READ_ONCE(triggers->not_before_ns)) {
		atomic64_inc(&triggers->hits);
		if (atomic64_dec_if_positive(&triggers->to_skip) < 0 &&
		    !ptcap_session_freeze(session, PTCAP_REASON_TRIGGER, duration_ns))
			atomic64_inc(&triggers->missed);
	}
	local_irq_restore(flags);
}

/* Every CPU's idle task has pid 0. */
static int this_thread(void)
{
	return current->pid ?: -1 - raw_smp_processor_id();
}

static struct call *probe(struct ptcap_triggers *triggers, int thread, unsigned int step)
{
	return &triggers->calls[(hash_32(thread, CALL_BITS) + step) % ARRAY_SIZE(triggers->calls)];
}

static struct call *find_call(struct ptcap_triggers *triggers, int thread)
{
	for (unsigned int step = 0; step < CALL_PROBES; step++)
		if (READ_ONCE(probe(triggers, thread, step)->thread) == thread)
			return probe(triggers, thread, step);
	return NULL;
}

static struct call *new_call(struct ptcap_triggers *triggers, int thread)
{
	struct call *oldest = probe(triggers, thread, 0);

	for (unsigned int step = 0; step < CALL_PROBES; step++) {
		struct call *call = probe(triggers, thread, step);

		if (!cmpxchg(&call->thread, 0, thread))
			return call;
		if (call->levels[0].start_ns < oldest->levels[0].start_ns)
			oldest = call;
	}
	/* Most likely its thread has exited without returning. */
	WRITE_ONCE(oldest->thread, thread);
	return oldest;
}

static void on_hit(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	count_hit(event->overflow_handler_context, 0);
}

/* Drops the levels that the stack has left, seen or not: by a tail call, longjmp or exception. */
static unsigned int unwind(const struct call *call, unsigned int depth, unsigned long sp)
{
	while (depth && call->levels[depth - 1].sp <= sp)
		depth--;
	return depth;
}

static void on_entry(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct ptcap_triggers *triggers = event->overflow_handler_context;
	struct call *call = find_call(triggers, this_thread());
	unsigned int depth = call ? unwind(call, READ_ONCE(call->depth), regs->sp) : 0;

	if (!call)
		call = new_call(triggers, this_thread());
	call->overflowed = depth && (call->overflowed || depth == CALL_LEVELS);
	depth = min(depth, CALL_LEVELS - 1);
	call->levels[depth] = (struct level){ regs->sp, ktime_get_mono_fast_ns() };
	WRITE_ONCE(call->depth, depth + 1);
}

static void on_return(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct ptcap_triggers *triggers = event->overflow_handler_context;
	struct call *call = find_call(triggers, this_thread());
	unsigned int depth = call ? READ_ONCE(call->depth) : 0;
	s64 duration_ns;

	if (!depth || (call->overflowed && regs->sp < call->levels[depth - 1].sp))
		return;
	depth = unwind(call, depth - 1, regs->sp);
	/* The fast clock can step back a little. */
	duration_ns = max_t(s64, ktime_get_mono_fast_ns() - call->levels[depth].start_ns, 0);
	WRITE_ONCE(call->depth, depth);
	if (!depth) {
		/* The slot's next owner takes it with cmpxchg(). */
		smp_store_release(&call->thread, 0);
	}
	if (duration_ns >= READ_ONCE(triggers->min_duration_ns))
		count_hit(triggers, duration_ns);
}

static const perf_overflow_handler_t handlers[] = {
	[PTCAP_TRIGGER_HIT] = on_hit,
	[PTCAP_TRIGGER_ENTRY] = on_entry,
	[PTCAP_TRIGGER_RETURN] = on_return,
};

/* perf exports no test for its files, but no other anonymous inode has this name. */
static bool is_perf_file(struct file *file)
{
	return file_inode(file)->i_sb->s_magic == ANON_INODE_FS_MAGIC &&
	       !strcmp(file->f_path.dentry->d_name.name, "[perf_event]");
}

static bool can_trigger(const struct perf_event *event)
{
	static const char *const pmus[] = { "software", "tracepoint", "breakpoint", "kprobe",
					    "uprobe" };

	return event->pmu->name && match_string(pmus, ARRAY_SIZE(pmus), event->pmu->name) >= 0;
}

static struct perf_event *make_twin(const struct perf_event *event, u32 role,
				    struct ptcap_triggers *triggers)
{
	const struct perf_event_attr *from = &event->attr;
	struct perf_event_attr attr = {
		.type = from->type,
		.size = sizeof(attr),
		.config = from->config,
		.config1 = from->config1,
		.config2 = from->config2,
		.bp_type = from->bp_type,
		.sample_period = 1,
		.exclude_user = from->exclude_user,
		.exclude_kernel = from->exclude_kernel,
		.exclude_hv = from->exclude_hv,
		.inherit = from->inherit,
		.inherit_thread = from->inherit_thread,
		.disabled = from->enable_on_exec,
		.enable_on_exec = from->enable_on_exec,
		.remove_on_exec = from->remove_on_exec,
	};

	if (!can_trigger(event))
		return ERR_PTR(-EOPNOTSUPP);
	/* Its task has exited, or has gained rights in an exec. */
	if (READ_ONCE(event->state) < PERF_EVENT_STATE_ERROR)
		return ERR_PTR(-ESRCH);
	return perf_event_create_kernel_counter(&attr, event->cpu, event->hw.target, handlers[role],
						triggers);
}

static int need_triggers(struct ptcap_session *session)
{
	if (!session->mode)
		return -EBADFD;
	if (session->mode == PTCAP_MODE_STREAM)
		return -EOPNOTSUPP;
	if (!session->triggers) {
		session->triggers = kvzalloc(sizeof(*session->triggers), GFP_KERNEL_ACCOUNT);
		if (!session->triggers)
			return -ENOMEM;
		session->triggers->session = session;
	}
	return 0;
}

/* Its task has exited or called exec, and so has every task that inherited it. */
static bool is_spent(struct perf_event *event)
{
	bool spent;

	if (READ_ONCE(event->state) > PERF_EVENT_STATE_EXIT)
		return false;
	mutex_lock(&event->child_mutex);
	spent = list_empty(&event->child_list);
	mutex_unlock(&event->child_mutex);
	return spent;
}

static void release_spent(struct ptcap_triggers *triggers)
{
	for (unsigned int i = triggers->nr_events; i--;) {
		if (is_spent(triggers->events[i])) {
			perf_event_release_kernel(triggers->events[i]);
			triggers->events[i] = triggers->events[--triggers->nr_events];
		}
	}
}

int ptcap_triggers_add(struct ptcap_session *session, const struct ptcap_trigger *arg)
{
	struct perf_event *twin = ERR_PTR(-EBADF);
	struct ptcap_triggers *triggers;
	struct file *file;
	int err;

	if (arg->reserved || arg->role < PTCAP_TRIGGER_HIT || arg->role > PTCAP_TRIGGER_RETURN)
		return -EINVAL;
	err = need_triggers(session);
	if (err)
		return err;
	triggers = session->triggers;
	release_spent(triggers);
	if (triggers->nr_events == PTCAP_MAX_TRIGGERS)
		return -E2BIG;

	file = fget(arg->perf_fd);
	if (!file)
		return -EBADF;
	if (is_perf_file(file))
		twin = make_twin(file->private_data, arg->role, triggers);
	fput(file);
	if (IS_ERR(twin))
		return PTR_ERR(twin);
	triggers->events[triggers->nr_events++] = twin;
	return 0;
}

int ptcap_triggers_set_policy(struct ptcap_session *session,
			      const struct ptcap_trigger_policy *policy)
{
	int err;

	if (policy->reserved || policy->delay_ns > S64_MAX || policy->skip_hits > S64_MAX)
		return -EINVAL;
	err = need_triggers(session);
	if (err)
		return err;

	WRITE_ONCE(session->triggers->not_before_ns, ktime_get_ns() + policy->delay_ns);
	WRITE_ONCE(session->triggers->min_duration_ns, policy->min_duration_ns);
	atomic64_set(&session->triggers->to_skip, policy->skip_hits);
	return 0;
}

void ptcap_triggers_report(struct ptcap_triggers *triggers, struct ptcap_state *state)
{
	if (!triggers)
		return;
	state->hits = atomic64_read(&triggers->hits);
	state->missed_hits = atomic64_read(&triggers->missed);
}

void ptcap_triggers_free(struct ptcap_triggers *triggers)
{
	if (!triggers)
		return;
	for (unsigned int i = 0; i < triggers->nr_events; i++)
		perf_event_release_kernel(triggers->events[i]);
	/* A tracepoint's handler, which runs with interrupts on, can outlast its event. */
	synchronize_rcu();
	kvfree(triggers);
}
