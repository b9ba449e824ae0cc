/* SPDX-License-Identifier: MIT */
/* The packets of Intel PT (SDM volume 3, "Trace Packets and Data Types"), one at a time. */
#ifndef PTCAP_PT_PACKET_H
#define PTCAP_PT_PACKET_H

#include "base/types.h"

#define PT_PSB_SIZE 16
#define PT_PACKET_MAX PT_PSB_SIZE

/* Each comment says what struct pt_packet holds: the payload; then the detail. */
enum pt_packet_type {
	PT_PACKET_BAD,
	PT_PACKET_PAD,
	PT_PACKET_TNT,	     /* outcomes, the oldest highest and the newest in bit 0; how many */
	PT_PACKET_TIP,	     /* the IP bytes; enum pt_compression */
	PT_PACKET_PGE,	     /* the same */
	PT_PACKET_PGD,	     /* the same */
	PT_PACKET_FUP,	     /* the same */
	PT_PACKET_MODE_EXEC, /* 16, 32 or 64; the interrupt flag */
	PT_PACKET_MODE_TSX,  /* PT_TSX_IN, PT_TSX_ABORT or 0 */
	PT_PACKET_PIP,	     /* CR3; 1 in a guest */
	PT_PACKET_VMCS,	     /* its page number */
	PT_PACKET_TSC,	     /* the low 56 bits */
	PT_PACKET_TMA,	     /* the low 16 bits of the crystal clock; the fast counter */
	PT_PACKET_MTC,	     /* 8 bits of the crystal clock */
	PT_PACKET_CYC,	     /* cycles since the last CYC */
	PT_PACKET_CBR,	     /* the ratio in the low byte, under a reserved one */
	PT_PACKET_MNT,	     /* model-specific */
	PT_PACKET_PSB,
	PT_PACKET_PSBEND,
	PT_PACKET_OVF,
	PT_PACKET_STOP,
	PT_PACKET_PTW, /* the operand; its size */
	PT_PACKET_EXSTOP,
	PT_PACKET_MWAIT, /* the 8 bytes after the header */
	PT_PACKET_PWRE,	 /* the 2 bytes after the header */
	PT_PACKET_PWRX,	 /* the 5 bytes after the header */
	PT_PACKET_BBP,	 /* the block's type; the size of its items */
	PT_PACKET_BIP,	 /* the value; the item's number */
	PT_PACKET_BEP,
	PT_PACKET_CFE,	/* the vector; the event's type */
	PT_PACKET_EVD,	/* the value; its type */
	PT_PACKET_TRIG, /* the triggers that fired; instructions since the last anchor */
};

/* The top three bits of a header that an IP follows. */
enum pt_compression {
	PT_IP_SUPPRESSED = 0,
	PT_IP_UPDATE_16 = 1,
	PT_IP_UPDATE_32 = 2,
	PT_IP_EXTEND_48 = 3,
	PT_IP_UPDATE_48 = 4,
	PT_IP_FULL = 6,
};

#define PT_TSX_IN 1
#define PT_TSX_ABORT 2

struct pt_packet {
	u8 type;  /* enum pt_packet_type */
	u8 size;  /* 1 for a bad one */
	bool fup; /* PTW, EXSTOP, BEP, CFE and TRIG: a FUP with the address follows */
	u16 detail;
	u64 payload;
};

/*
 * Reads the packet at @data. False if it is cut short by @size; bytes that are no packet give
 * PT_PACKET_BAD. Inside a block some TNT headers mean BIP, so @item_size carries the size of the
 * open block's items from one call to the next. Start it at 0.
 */
bool pt_packet_parse(const u8 *data, size_t size, u8 *item_size, struct pt_packet *packet);

/* True for the packets that may come between a PSB and its PSBEND. */
static inline bool pt_is_status(enum pt_packet_type type)
{
	return type == PT_PACKET_PAD || (type >= PT_PACKET_FUP && type <= PT_PACKET_MNT);
}

/* True for those of them that say nothing of the flow or of its time. */
static inline bool pt_is_context(enum pt_packet_type type)
{
	return type == PT_PACKET_PIP || type == PT_PACKET_VMCS || type == PT_PACKET_CBR ||
	       type == PT_PACKET_MNT;
}

#define PT_OVF_BYTES 0xf302

/*
 * Whether an OVF has replaced the rest of the CYC at @data: erratum SKD007. Read as they stand, the
 * bytes would be two short CYCs in a row, which no CPU sends.
 */
static inline bool pt_cyc_is_cut(const u8 *data, size_t size)
{
	return size > 2 && (data[0] & 7) == 7 && load16(data + 1) == PT_OVF_BYTES;
}

/* Whether the TMA at @data has reserved bits set. A stray byte then follows: erratum SKZ84. */
static inline bool pt_tma_is_corrupt(const u8 *data)
{
	return data[4] || data[6] > 1;
}

/* The address in a TIP, PGE, PGD or FUP; @last_ip, which a PSB sets to 0, if it has none. */
static inline u64 pt_packet_ip(const struct pt_packet *packet, u64 last_ip)
{
	switch (packet->detail) {
	case PT_IP_UPDATE_16:
		return last_ip >> 16 << 16 | packet->payload;
	case PT_IP_UPDATE_32:
		return last_ip >> 32 << 32 | packet->payload;
	case PT_IP_EXTEND_48:
		return (s64)(packet->payload << 16) >> 16;
	case PT_IP_UPDATE_48:
		return last_ip >> 48 << 48 | packet->payload;
	case PT_IP_FULL:
		return packet->payload;
	default:
		return last_ip;
	}
}

/* Writes what perf prints for a packet, with a NUL, and returns the length before the NUL. */
#define PT_PACKET_TEXT_MAX 96
size_t pt_packet_text(const struct pt_packet *packet, char text[PT_PACKET_TEXT_MAX]);

#endif
