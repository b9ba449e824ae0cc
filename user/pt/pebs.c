// SPDX-License-Identifier: MIT
#include "pt/pebs.h"

#include "pt/packet.h"

void pebs_parse(const u8 *data, size_t size, struct pebs *pebs)
{
	u64 type = PEBS_BLOCK_TYPES;
	struct pt_packet packet;
	u8 item_size = 0;

	memset(pebs, 0, sizeof(*pebs));
	for (size_t at = 0; at < size && pt_packet_parse(data + at, size - at, &item_size, &packet);
	     at += packet.size) {
		if (packet.type == PT_PACKET_BEP)
			return;
		if (packet.type == PT_PACKET_BBP)
			type = packet.payload;
		if (packet.type == PT_PACKET_BIP && type < PEBS_BLOCK_TYPES) {
			pebs->items[PEBS_ITEM(type, packet.detail % PEBS_BLOCK_ITEMS)] =
				packet.payload;
			pebs->present[PEBS_ITEM(type, packet.detail % PEBS_BLOCK_ITEMS)] = true;
		}
	}
}
