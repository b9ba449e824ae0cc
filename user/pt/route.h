/* SPDX-License-Identifier: MIT */
/* A chunk as nothing but TNT, TIP, FUP, TIP.PGE and TIP.PGD tokens, all in one mode. */
#ifndef PTCAP_PT_ROUTE_H
#define PTCAP_PT_ROUTE_H

#include "pt/rules.h"
#include "pt/scan.h"

#define PT_ROUTE_PADDING 64 /* zeros after the last token */

/*
 * The first token is a TIP.PGE or a TIP.PGD that stands for the first PSB+, and the last is
 * PT_TOKEN_END. Each odd token has an entry of @ips. A zeroed route is empty.
 */
struct pt_route {
	ARRAY(u8) tokens;
	ARRAY(u64) ips;
	u8 bits; /* 16, 32 or 64 */
	struct pt_window window;
};

/* False if the chunk has packets that a route cannot hold, or memory is out. */
bool pt_route_read(struct pt_route *route, const struct pt_rules *rules,
		   const struct pt_chunk *chunk);
void pt_route_free(struct pt_route *route);

#endif
