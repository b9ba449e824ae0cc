// SPDX-License-Identifier: GPL-2.0
/* Read-only status over generic netlink. */
#include <linux/module.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "netlink.h"
#include "ring.h"
#include "session.h"

static struct genl_family family;

static int get_caps(struct sk_buff *request, struct genl_info *info)
{
	struct sk_buff *reply = genlmsg_new(nla_total_size(sizeof(ptcap_caps)), GFP_KERNEL);
	void *header;

	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &family, 0, PTCAP_CMD_GET_CAPS);
	if (!header || nla_put(reply, PTCAP_ATTR_CAPS, sizeof(ptcap_caps), &ptcap_caps)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static int put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, PTCAP_ATTR_PAD);
}

static bool put_ring(struct sk_buff *skb, struct netlink_callback *cb, struct ptcap_ring *ring)
{
	struct user_namespace *user_ns = sk_user_ns(NETLINK_CB(cb->skb).sk);
	const struct ptcap_session *session = ring->session;
	void *header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &family,
				   NLM_F_MULTI, PTCAP_CMD_GET_RINGS);

	if (!header)
		return false;
	if (put_u64(skb, PTCAP_ATTR_SESSION, session->id) ||
	    nla_put_u32(skb, PTCAP_ATTR_PID, pid_vnr(session->owner)) ||
	    nla_put_u32(skb, PTCAP_ATTR_UID, from_kuid_munged(user_ns, session->uid)) ||
	    nla_put_u32(skb, PTCAP_ATTR_MODE, session->mode) ||
	    nla_put_u32(skb, PTCAP_ATTR_STATE, ptcap_session_state(session)) ||
	    nla_put_u32(skb, PTCAP_ATTR_CPU, ring->cpu) ||
	    put_u64(skb, PTCAP_ATTR_RING_SIZE, ring->size) ||
	    put_u64(skb, PTCAP_ATTR_BYTES, READ_ONCE(ring->status->head)) ||
	    put_u64(skb, PTCAP_ATTR_GAPS, READ_ONCE(ring->status->gap_count)) ||
	    nla_put_u32(skb, PTCAP_ATTR_ENDED, READ_ONCE(ring->status->ended))) {
		genlmsg_cancel(skb, header);
		return false;
	}
	genlmsg_end(skb, header);
	return true;
}

/* Where a dump goes on, in cb->args. */
enum {
	NEXT_SESSION,
	NEXT_CPU
};

static bool put_session(struct sk_buff *skb, struct netlink_callback *cb,
			const struct ptcap_session *session)
{
	if (cb->args[NEXT_SESSION] != session->id) {
		cb->args[NEXT_SESSION] = session->id;
		cb->args[NEXT_CPU] = 0;
	}
	for (; cb->args[NEXT_CPU] < nr_cpu_ids; cb->args[NEXT_CPU]++) {
		struct ptcap_ring *ring = ptcap_session_ring(session, cb->args[NEXT_CPU]);

		if (ring && !put_ring(skb, cb, ring))
			return false;
	}
	return true;
}

static int dump_rings(struct sk_buff *skb, struct netlink_callback *cb)
{
	/* How fast a trace grows says something of what is traced. */
	bool all = netlink_capable(cb->skb, CAP_PERFMON) || netlink_capable(cb->skb, CAP_SYS_ADMIN);
	struct ptcap_session *session;

	mutex_lock(&ptcap_sessions_lock);
	list_for_each_entry(session, &ptcap_sessions, node)
		if (session->id >= cb->args[NEXT_SESSION] &&
		    (all || uid_eq(session->uid, current_euid())) && !put_session(skb, cb, session))
			break;
	mutex_unlock(&ptcap_sessions_lock);
	return skb->len;
}

static const struct genl_small_ops operations[] = {
	{ .cmd = PTCAP_CMD_GET_CAPS, .doit = get_caps },
	{ .cmd = PTCAP_CMD_GET_RINGS, .dumpit = dump_rings },
};

static struct genl_family family __ro_after_init = {
	.name = PTCAP_GENL_NAME,
	.version = PTCAP_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.small_ops = operations,
	.n_small_ops = ARRAY_SIZE(operations),
};

int ptcap_netlink_init(void)
{
	return genl_register_family(&family);
}

void ptcap_netlink_exit(void)
{
	genl_unregister_family(&family);
}
