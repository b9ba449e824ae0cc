// SPDX-License-Identifier: MIT
#include "capture/status_netlink.h"

#include <libmnl/libmnl.h>
#include <linux/genetlink.h>

#define MESSAGE_ROOM 32768

struct query {
	struct mnl_socket *socket;
	u16 family;
	struct module_report *report;
	_Alignas(struct nlmsghdr) char message[MESSAGE_ROOM];
};

static struct nlmsghdr *request(struct query *query, u16 family, u8 command, u16 flags)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(query->message);
	struct genlmsghdr *generic = mnl_nlmsg_put_extra_header(header, sizeof(*generic));

	header->nlmsg_type = family;
	header->nlmsg_flags = NLM_F_REQUEST | flags;
	generic->cmd = command;
	generic->version = PTCAP_GENL_VERSION;
	return header;
}

/* Sends the request, and hands @take each reply up to the acknowledgement or the dump's end. */
static int exchange(struct query *query, const struct nlmsghdr *header, mnl_cb_t take)
{
	int ret = MNL_CB_OK;

	if (mnl_socket_sendto(query->socket, header, header->nlmsg_len) < 0)
		return -errno;
	while (ret == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(query->socket, query->message, MESSAGE_ROOM);

		ret = size < 0 ? MNL_CB_ERROR : mnl_cb_run(query->message, size, 0, 0, take, query);
	}
	return ret == MNL_CB_ERROR ? -errno : 0;
}

static int take_family(const struct nlmsghdr *header, void *data)
{
	struct query *query = data;
	const struct nlattr *attr;

	mnl_attr_for_each(attr, header, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
			query->family = mnl_attr_get_u16(attr);
	return MNL_CB_OK;
}

static int take_caps(const struct nlmsghdr *header, void *data)
{
	struct ptcap_caps *caps = &((struct query *)data)->report->caps;
	const struct nlattr *attr;

	mnl_attr_for_each(attr, header, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) == PTCAP_ATTR_CAPS)
			memcpy(caps, mnl_attr_get_payload(attr),
			       MIN(sizeof(*caps), mnl_attr_get_payload_len(attr)));
	return MNL_CB_OK;
}

static int take_ring(const struct nlmsghdr *header, void *data)
{
	struct query *query = data;
	struct ring_report ring = {};
	const struct nlattr *attr;

	mnl_attr_for_each(attr, header, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) <= PTCAP_ATTR_MAX)
			memcpy(&ring.value[mnl_attr_get_type(attr)], mnl_attr_get_payload(attr),
			       MIN(sizeof(u64), mnl_attr_get_payload_len(attr)));
	return array_push(&query->report->rings, ring) ? MNL_CB_OK : MNL_CB_ERROR;
}

static int ask(struct query *query)
{
	struct nlmsghdr *header = request(query, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	int ret;

	mnl_attr_put_strz(header, CTRL_ATTR_FAMILY_NAME, PTCAP_GENL_NAME);
	ret = exchange(query, header, take_family);
	if (!ret)
		ret = exchange(query, request(query, query->family, PTCAP_CMD_GET_CAPS, NLM_F_ACK),
			       take_caps);
	if (!ret)
		ret = exchange(query,
			       request(query, query->family, PTCAP_CMD_GET_RINGS, NLM_F_DUMP),
			       take_ring);
	return ret;
}

int module_query(struct module_report *report, struct error *err)
{
	struct query query = { .socket = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC),
			       .report = report };
	int ret = query.socket ? ask(&query) : -errno;

	if (query.socket)
		mnl_socket_close(query.socket);
	return ret ? failure(err, -ret, "cannot query the ptcap module: %s", strerror(-ret)) : 0;
}
