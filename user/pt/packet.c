// SPDX-License-Identifier: MIT
#include "pt/packet.h"

#include <inttypes.h>
#include <stdio.h>

#define EXTENDED 0x02 /* the first byte of every two-byte header */
#define CYC_MAX 10    /* bytes that hold 64 bits of count */
#define TRIG_HAS_COUNT 0x40

/* A packet's payload is the little-endian number between its header and its end. */
struct layout {
	u8 type, header, size;
};

#define IP_LAYOUTS(code, type)                                                     \
	[code] = { type, 1, 1 }, [(code) | PT_IP_UPDATE_16 << 5] = { type, 1, 3 }, \
	[(code) | PT_IP_UPDATE_32 << 5] = { type, 1, 5 },                          \
	[(code) | PT_IP_EXTEND_48 << 5] = { type, 1, 7 },                          \
	[(code) | PT_IP_UPDATE_48 << 5] = { type, 1, 7 },                          \
	[(code) | PT_IP_FULL << 5] = { type, 1, 9 }

static const struct layout by_first_byte[256] = {
	IP_LAYOUTS(0x01, PT_PACKET_PGD),   IP_LAYOUTS(0x0d, PT_PACKET_TIP),
	IP_LAYOUTS(0x11, PT_PACKET_PGE),   IP_LAYOUTS(0x1d, PT_PACKET_FUP),
	[0x00] = { PT_PACKET_PAD, 1, 1 },  [0x19] = { PT_PACKET_TSC, 1, 8 },
	[0x59] = { PT_PACKET_MTC, 1, 2 },  [0x99] = { PT_PACKET_MODE_EXEC, 1, 2 },
	[0xd9] = { PT_PACKET_TRIG, 2, 3 },
};

static const struct layout by_second_byte[256] = {
	[0x03] = { PT_PACKET_CBR, 2, 4 },    [0x12] = { PT_PACKET_PTW, 2, 6 },
	[0x13] = { PT_PACKET_CFE, 3, 4 },    [0x22] = { PT_PACKET_PWRE, 2, 4 },
	[0x23] = { PT_PACKET_PSBEND, 2, 2 }, [0x32] = { PT_PACKET_PTW, 2, 10 },
	[0x33] = { PT_PACKET_BEP, 2, 2 },    [0x43] = { PT_PACKET_PIP, 2, 8 },
	[0x53] = { PT_PACKET_EVD, 3, 11 },   [0x62] = { PT_PACKET_EXSTOP, 2, 2 },
	[0x63] = { PT_PACKET_BBP, 2, 3 },    [0x73] = { PT_PACKET_TMA, 2, 7 },
	[0x82] = { PT_PACKET_PSB, 16, 16 },  [0x83] = { PT_PACKET_STOP, 2, 2 },
	[0x92] = { PT_PACKET_PTW, 2, 6 },    [0xa2] = { PT_PACKET_PWRX, 2, 7 },
	[0xa3] = { PT_PACKET_TNT, 2, 8 },    [0xb2] = { PT_PACKET_PTW, 2, 10 },
	[0xb3] = { PT_PACKET_BEP, 2, 2 },    [0xc2] = { PT_PACKET_MWAIT, 2, 10 },
	[0xc3] = { PT_PACKET_MNT, 3, 11 },   [0xc8] = { PT_PACKET_VMCS, 2, 7 },
	[0xe2] = { PT_PACKET_EXSTOP, 2, 2 }, [0xf3] = { PT_PACKET_OVF, 2, 2 },
};

#define BIT_OF(name) (1U << PT_PACKET_##name)
/* The packets that may come between a block's items. Any other closes it. */
#define KEEPS_BLOCK                                                                               \
	(BIT_OF(BAD) | BIT_OF(PAD) | BIT_OF(FUP) | BIT_OF(TSC) | BIT_OF(TMA) | BIT_OF(MTC) |      \
	 BIT_OF(CYC) | BIT_OF(CBR) | BIT_OF(MNT) | BIT_OF(EXSTOP) | BIT_OF(PWRE) | BIT_OF(PWRX) | \
	 BIT_OF(BIP))

/* @bytes is at most 8, and @size of them may be read. */
static u64 load_number(const u8 *data, size_t size, unsigned int bytes)
{
	u64 value = 0;

	if (likely(size >= sizeof(value)))
		return bytes ? load64(data) & ~0ULL >> (64 - 8 * bytes) : 0;
	while (bytes--)
		value = value << 8 | data[bytes];
	return value;
}

static bool bad(struct pt_packet *packet)
{
	*packet = (struct pt_packet){ .type = PT_PACKET_BAD, .size = 1 };
	return true;
}

/* The outcomes lie under a stop bit. */
static void split_outcomes(struct pt_packet *packet, u64 bits)
{
	packet->detail = 63 - __builtin_clzll(bits | 1);
	packet->payload = bits & ~(1ULL << packet->detail);
}

static bool parse_cyc(const u8 *data, size_t size, struct pt_packet *packet)
{
	*packet = (struct pt_packet){ .type = PT_PACKET_CYC, .size = 1, .payload = data[0] >> 3 };
	for (bool more = data[0] & 4; more; more = data[packet->size++] & 1) {
		if (packet->size == CYC_MAX)
			return bad(packet);
		if (packet->size == size)
			return false;
		packet->payload |= (u64)(data[packet->size] >> 1) << (7 * packet->size - 2);
	}
	return true;
}

static bool split_mode(struct pt_packet *packet)
{
	static const u8 bits[] = { 16, 64, 32 };
	u8 leaf = packet->payload >> 5, state = packet->payload & 3;

	if (leaf > 1 || state == 3)
		return false;
	packet->type = leaf ? PT_PACKET_MODE_TSX : PT_PACKET_MODE_EXEC;
	packet->detail = !leaf && (packet->payload & 4);
	packet->payload = leaf ? state : bits[state];
	return true;
}

/* Takes apart the payloads that hold more than one thing. False if a field is invalid. */
static bool split_fields(const u8 *data, struct pt_packet *packet)
{
	switch (packet->type) {
	case PT_PACKET_TIP ... PT_PACKET_FUP:
		packet->detail = data[0] >> 5;
		break;
	case PT_PACKET_TNT:
		split_outcomes(packet, packet->payload);
		break;
	case PT_PACKET_MODE_EXEC:
		return split_mode(packet);
	case PT_PACKET_PIP:
		packet->detail = packet->payload & 1;
		packet->payload = packet->payload >> 1 << 5;
		break;
	case PT_PACKET_TMA:
		packet->detail = packet->payload >> 24 & 0x1ff;
		packet->payload &= 0xffff;
		break;
	case PT_PACKET_PSB:
		return !memcmp(data, data + 2, PT_PSB_SIZE - 2);
	case PT_PACKET_MNT:
		return data[2] == 0x88;
	case PT_PACKET_PTW:
		packet->detail = packet->size - 2;
		packet->fup = data[1] >> 7;
		break;
	case PT_PACKET_EXSTOP:
	case PT_PACKET_BEP:
		packet->fup = data[1] >> 7;
		break;
	case PT_PACKET_TRIG:
		packet->fup = data[1] >> 7;
		packet->detail = packet->payload >> 8;
		packet->payload &= 0xff;
		break;
	case PT_PACKET_BBP:
		packet->detail = packet->payload & 0x80 ? 4 : 8;
		packet->payload &= 0x1f;
		break;
	case PT_PACKET_BIP:
		packet->detail = data[0] >> 3;
		break;
	case PT_PACKET_CFE:
		packet->fup = data[2] >> 7;
		packet->detail = data[2] & 0x1f;
		break;
	case PT_PACKET_EVD:
		packet->detail = data[2] & 0x3f;
		break;
	default:
		break;
	}
	return true;
}

static bool parse(const u8 *data, size_t size, u8 item_size, struct pt_packet *packet)
{
	struct layout layout;

	if (item_size && (data[0] & 7) == 4) {
		layout = (struct layout){ PT_PACKET_BIP, 1, 1 + item_size };
	} else if (data[0] == EXTENDED) {
		if (size < 2)
			return false;
		layout = by_second_byte[data[1]];
	} else if (data[0] && !(data[0] & 1)) {
		*packet = (struct pt_packet){ .type = PT_PACKET_TNT, .size = 1 };
		split_outcomes(packet, data[0] >> 1);
		return true;
	} else if ((data[0] & 3) == 3) {
		return parse_cyc(data, size, packet);
	} else {
		layout = by_first_byte[data[0]];
	}
	if (layout.type == PT_PACKET_TRIG && size > 1 && data[1] & TRIG_HAS_COUNT)
		layout.size += 2;
	if (layout.size > size)
		return false;
	*packet = (struct pt_packet){
		.type = layout.type,
		.size = layout.size,
		.payload = load_number(data + layout.header, size - layout.header,
				       layout.size - layout.header),
	};
	return (layout.size && split_fields(data, packet)) || bad(packet);
}

bool pt_packet_parse(const u8 *data, size_t size, u8 *item_size, struct pt_packet *packet)
{
	if (!size || !parse(data, size, *item_size, packet))
		return false;
	if (!(KEEPS_BLOCK >> packet->type & 1))
		*item_size = packet->type == PT_PACKET_BBP ? packet->detail : 0;
	return true;
}

static const char names[][12] = {
	[PT_PACKET_BAD] = "Bad packet!", [PT_PACKET_PAD] = "PAD",
	[PT_PACKET_TIP] = "TIP",	 [PT_PACKET_PGE] = "TIP.PGE",
	[PT_PACKET_PGD] = "TIP.PGD",	 [PT_PACKET_FUP] = "FUP",
	[PT_PACKET_VMCS] = "VMCS",	 [PT_PACKET_TSC] = "TSC",
	[PT_PACKET_MTC] = "MTC",	 [PT_PACKET_CYC] = "CYC",
	[PT_PACKET_CBR] = "CBR",	 [PT_PACKET_PSB] = "PSB",
	[PT_PACKET_PSBEND] = "PSBEND",	 [PT_PACKET_OVF] = "OVF",
	[PT_PACKET_STOP] = "TraceSTOP",	 [PT_PACKET_MNT] = "MNT",
	[PT_PACKET_EXSTOP] = "EXSTOP",	 [PT_PACKET_BEP] = "BEP",
};

size_t pt_packet_text(const struct pt_packet *packet, char text[PT_PACKET_TEXT_MAX])
{
#define say(...) snprintf(text, PT_PACKET_TEXT_MAX, __VA_ARGS__)
#define HEX "0x%" PRIx64
	const u64 value = packet->payload;
	const int detail = packet->detail;
	char outcomes[48];

	switch (packet->type) {
	case PT_PACKET_TNT:
		for (int i = 0; i < detail; i++)
			outcomes[i] = value >> (detail - 1 - i) & 1 ? 'T' : 'N';
		return say("TNT %.*s (%d)", detail, outcomes, detail);
	case PT_PACKET_TIP ... PT_PACKET_FUP:
		if (detail == PT_IP_SUPPRESSED)
			return say("%s no ip", names[packet->type]);
		return say("%s " HEX, names[packet->type], value);
	case PT_PACKET_VMCS:
	case PT_PACKET_TSC:
	case PT_PACKET_MTC:
	case PT_PACKET_CYC:
	case PT_PACKET_CBR:
	case PT_PACKET_MNT:
		return say("%s " HEX, names[packet->type], value);
	case PT_PACKET_MODE_EXEC:
		return say("MODE.Exec IF:%d %d", detail, (int)value);
	case PT_PACKET_MODE_TSX:
		return say("MODE.TSX TXAbort:%d InTX:%d", value == PT_TSX_ABORT,
			   value == PT_TSX_IN);
	case PT_PACKET_PIP:
		return say("PIP " HEX " (NR=%d)", value >> 5, detail);
	case PT_PACKET_TMA:
		return say("TMA CTC " HEX " FC 0x%x", value, detail);
	case PT_PACKET_PTW:
		return say("PTWRITE " HEX " IP:%d", value, packet->fup);
	case PT_PACKET_EXSTOP:
	case PT_PACKET_BEP:
		return say("%s IP:%d", names[packet->type], packet->fup);
	case PT_PACKET_MWAIT:
		return say("MWAIT " HEX " Hints " HEX " Extensions " HEX, value, value & 0xff,
			   value >> 32 & 3);
	case PT_PACKET_PWRE:
		return say("PWRE " HEX " HW:%d CState:%d Sub-CState:%d", value, (int)value >> 7 & 1,
			   (int)value >> 12, (int)value >> 8 & 0xf);
	case PT_PACKET_PWRX:
		return say("PWRX " HEX " Last CState:%d Deepest CState:%d Wake Reason " HEX, value,
			   (u8)value >> 4, (u8)value & 0xf, value >> 8 & 0xf);
	case PT_PACKET_BBP:
		return say("BBP SZ %d-byte Type " HEX, detail, value);
	case PT_PACKET_BIP:
		return say("BIP ID 0x%02x Value " HEX, detail, value);
	case PT_PACKET_CFE:
		return say("CFE IP:%d Type 0x%02x Vector " HEX, packet->fup, detail, value);
	case PT_PACKET_TRIG:
		return say("TRIG IP:%d Triggers " HEX " Count %d", packet->fup, value, detail);
	case PT_PACKET_EVD:
		return say("EVD Type 0x%02x Payload " HEX, detail, value);
	default:
		return say("%s", names[packet->type]);
	}
#undef HEX
#undef say
}
