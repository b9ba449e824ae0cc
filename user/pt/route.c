// SPDX-License-Identifier: MIT
#include "pt/route.h"

#include "pt/sync.h"

/* More than a window and the PSB after it can add. */
#define ROOM (PT_WINDOW_ROOM + PT_ROUTE_PADDING + 4)

struct reading {
	struct pt_route *route;
	const struct pt_chunk *chunk;
	struct pt_scanner scanner;
};

static void add(struct pt_route *route, u8 token, u64 ip)
{
	route->tokens.at[route->tokens.nr++] = token;
	route->ips.at[route->ips.nr++] = ip;
}

static bool is_off(const struct pt_route *route)
{
	return (route->tokens.at[route->tokens.nr - 1] & PT_TOKEN_TYPE) == PT_TOKEN_PGD;
}

/* The mode can be chosen until code has run. */
static bool set_bits(struct pt_route *route, u8 bits)
{
	if (!route->tokens.nr || (route->tokens.nr == 1 && is_off(route)))
		route->bits = bits;
	return route->bits == bits;
}

/* To the flow, a PSB amid traced code is an interrupt that comes back to where it was. */
static bool pass_psb(struct reading *reading, size_t offset)
{
	const struct pt_chunk *chunk = reading->chunk;
	struct pt_psb psb = pt_read_psb(chunk->data, chunk->readable, offset);
	bool tracing = pt_psb_is_tracing(chunk->data, chunk->readable, &psb);
	struct pt_route *route = reading->route;

	if (!psb.complete || psb.repaired || psb.in_transaction ||
	    (psb.bits && !set_bits(route, psb.bits)))
		return false;
	reading->scanner.offset = psb.end;
	reading->scanner.last_ip = psb.ip;
	if (!route->tokens.nr) {
		add(route, tracing ? PT_TOKEN_WHOLE(PT_TOKEN_PGE) : PT_TOKEN_PGD, psb.ip);
		return true;
	}
	if (!tracing)
		return is_off(route);
	add(route, PT_TOKEN_WHOLE(PT_TOKEN_FUP), psb.ip);
	add(route, PT_TOKEN_WHOLE(PT_TOKEN_TIP), psb.ip);
	return true;
}

static bool pass_other(struct reading *reading, size_t offset)
{
	const struct pt_chunk *chunk = reading->chunk;
	struct pt_packet packet;
	u8 item_size = 0;

	if (!pt_packet_parse(chunk->data + offset, chunk->readable - offset, &item_size, &packet))
		return false;
	switch (packet.type) {
	case PT_PACKET_PSB:
		return pass_psb(reading, offset);
	case PT_PACKET_MODE_EXEC:
		return is_off(reading->route) && set_bits(reading->route, packet.payload);
	case PT_PACKET_MODE_TSX:
		return is_off(reading->route) && !packet.payload;
	default:
		return pt_is_context(packet.type);
	}
}

static bool make_room(struct pt_route *route)
{
	return array_reserve(&route->tokens, ROOM) && array_reserve(&route->ips, ROOM);
}

static bool add_window(struct reading *reading)
{
	struct pt_route *route = reading->route;
	const struct pt_window *window = &route->window;
	bool rare = pt_window_ends_in_rare(window);

	memcpy(route->tokens.at + route->tokens.nr, window->tokens, window->nr_tokens);
	memcpy(route->ips.at + route->ips.nr, window->ips, window->nr_ips * sizeof(u64));
	route->tokens.nr += window->nr_tokens - rare;
	route->ips.nr += window->nr_ips - rare;
	return (!rare || pass_other(reading, window->ips[window->nr_ips - 1])) && make_room(route);
}

bool pt_route_read(struct pt_route *route, const struct pt_rules *rules,
		   const struct pt_chunk *chunk)
{
	struct reading reading = { .route = route, .chunk = chunk };

	route->tokens.nr = route->ips.nr = 0;
	route->bits = 64;
	pt_scan_start(&reading.scanner, &rules->config, chunk->data, chunk->size, 0, false);
	reading.scanner.stops_at_rare = true;
	if (!make_room(route) || !pass_psb(&reading, 0))
		return false;
	while (pt_scan_window(&reading.scanner, &route->window)) {
		if (!add_window(&reading))
			return false;
	}
	if (chunk->readable > chunk->size && !pass_psb(&reading, chunk->size))
		return false;
	add(route, PT_TOKEN_END, 0);
	memset(route->tokens.at + route->tokens.nr, 0, PT_ROUTE_PADDING);
	return true;
}

void pt_route_free(struct pt_route *route)
{
	free(route->tokens.at);
	free(route->ips.at);
}
