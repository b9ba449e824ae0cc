// SPDX-License-Identifier: GPL-2.0-only
/* Packet encodings, and the state that compresses them: pending TNT bits and the last IP. */
#include "model.h"

#define SHORT_TNT_BITS 6

/* The IPBytes field. */
enum ip_form {
	IP_NONE,
	IP_LOW_16,
	IP_LOW_32,
	IP_EXTEND_48,
	IP_LOW_48,
	IP_FULL = 6
};

/* Two-byte opcodes, in little-endian order. */
#define EXTENDED(code) ((code) << 8 | 0x02)

static void emit(struct pt *pt, uint16_t opcode, uint64_t payload, unsigned int payload_size)
{
	static const uint8_t pads[8];
	unsigned int opcode_size = opcode > 0xff ? 2 : 1;
	uint8_t bytes[10];

	if (switches[PADDING] && !random_below(pt, 8))
		output_write(pt, pads, 1 + random_below(pt, sizeof(pads)));
	stw_le_p(bytes, opcode);
	stq_le_p(bytes + opcode_size, payload);
	output_write(pt, bytes, opcode_size + payload_size);
}

/* Forgets whatever a decoder that starts here would not know, and any pending branches. */
void packet_reset(struct pt *pt)
{
	struct encoder *encoder = &pt->encoder;

	encoder->last_ip_known = false;
	encoder->mode = -1;
	encoder->tnt = 0;
	encoder->tnt_count = 0;
	encoder->deferred_count = 0;
}

void packet_flush_tnt(struct pt *pt)
{
	struct encoder *encoder = &pt->encoder;
	uint64_t bits = BIT_ULL(encoder->tnt_count) | encoder->tnt;

	if (!encoder->tnt_count)
		return;
	timing_stamp(pt);
	if (encoder->tnt_count > SHORT_TNT_BITS)
		emit(pt, EXTENDED(0xa3), bits, 6);
	else
		emit(pt, bits << 1, 0, 0);
	for (unsigned int i = 0; i < encoder->deferred_count; i++)
		packet_ip(pt, TIP, encoder->deferred[i]);
	encoder->tnt = 0;
	encoder->tnt_count = 0;
	encoder->deferred_count = 0;
}

void packet_tnt(struct pt *pt, bool taken)
{
	struct encoder *encoder = &pt->encoder;

	encoder->tnt = encoder->tnt << 1 | taken;
	if (++encoder->tnt_count >= (switches[LONG_TNT] ? LONG_TNT_BITS : SHORT_TNT_BITS))
		packet_flush_tnt(pt);
}

/* A TIP may wait behind a TNT that is still filling. Returns whether this one does. */
bool packet_defer_tip(struct pt *pt, uint64_t ip)
{
	struct encoder *encoder = &pt->encoder;

	if (!switches[DEFER_TIP] || !encoder->tnt_count ||
	    encoder->deferred_count == ARRAY_SIZE(encoder->deferred) || !random_below(pt, 4))
		return false;
	encoder->deferred[encoder->deferred_count++] = ip;
	return true;
}

static enum ip_form choose_form(struct pt *pt, uint64_t ip)
{
	/*
	 * The manual resets the last IP to 0 at a PSB, but perf 6.1 keeps the old one for the FUP
	 * in PSB+. An IP that depends on neither suits both.
	 */
	uint64_t changed = pt->encoder.last_ip_known ? ip ^ pt->encoder.last_ip : ~0ull;

	if (switches[WIDE_IP] && !random_below(pt, 2))
		return changed >> 48 || random_below(pt, 2) ? IP_FULL : IP_LOW_48;
	if (!(changed >> 16))
		return IP_LOW_16;
	if (!(changed >> 32))
		return IP_LOW_32;
	return is_canonical(ip) ? IP_EXTEND_48 : IP_FULL;
}

void packet_ip(struct pt *pt, enum ip_packet type, uint64_t ip)
{
	static const uint8_t sizes[] = {
		[IP_LOW_16] = 2, [IP_LOW_32] = 4, [IP_EXTEND_48] = 6, [IP_LOW_48] = 6, [IP_FULL] = 8
	};
	enum ip_form form = choose_form(pt, ip);

	emit(pt, form << 5 | type, ip, sizes[form]);
	pt->encoder.last_ip = ip;
	pt->encoder.last_ip_known = true;
}

void packet_without_ip(struct pt *pt, enum ip_packet type)
{
	emit(pt, IP_NONE << 5 | type, 0, 0);
}

/* MODE.Exec, unless the decoder knows the mode already. */
void packet_mode(struct pt *pt)
{
	uint32_t flags = pt->env->hflags;
	int mode = flags & HF_CS64_MASK ? 1 : flags & HF_CS32_MASK ? 2 : 0;

	if (mode != pt->encoder.mode)
		emit(pt, 0x99, mode, 1);
	pt->encoder.mode = mode;
}

void packet_pip(struct pt *pt)
{
	emit(pt, EXTENDED(0x43), pt->env->cr[3] >> 5 << 1, 6);
}

void packet_psb(struct pt *pt)
{
	uint8_t pattern[16];

	for (unsigned int i = 0; i < sizeof(pattern); i += 2)
		stw_le_p(pattern + i, EXTENDED(0x82));
	pt->bytes_since_psb = 0;
	output_write(pt, pattern, sizeof(pattern));
	packet_reset(pt);
}

void packet_psbend(struct pt *pt)
{
	emit(pt, EXTENDED(0x23), 0, 0);
}

void packet_ovf(struct pt *pt)
{
	emit(pt, EXTENDED(0xf3), 0, 0);
}

void packet_trace_stop(struct pt *pt)
{
	emit(pt, EXTENDED(0x83), 0, 0);
}

void packet_ptw(struct pt *pt, uint64_t value, unsigned int size, bool fup_follows)
{
	emit(pt, EXTENDED(fup_follows << 7 | (size == 8) << 5 | 0x12), value, size);
}

void packet_tsc(struct pt *pt, uint64_t tsc)
{
	emit(pt, 0x19, tsc, 7);
}

void packet_tma(struct pt *pt, uint64_t crystal, unsigned int fast_counter)
{
	emit(pt, EXTENDED(0x73), (uint64_t)fast_counter << 24 | (uint16_t)crystal, 5);
}

void packet_cbr(struct pt *pt, uint8_t ratio)
{
	emit(pt, EXTENDED(0x03), ratio, 2);
}

void packet_mtc(struct pt *pt, uint8_t periods)
{
	emit(pt, 0x59, periods, 1);
}

/* Five bits of the count, then seven a byte; each byte says whether another follows. */
void packet_cyc(struct pt *pt, uint64_t cycles)
{
	uint8_t first = (cycles & 31) << 3 | (cycles > 31) << 2 | 3;
	unsigned int size = 0;
	uint64_t rest = 0;

	for (cycles >>= 5; cycles && size < sizeof(rest); cycles >>= 7)
		rest |= ((cycles & 127) << 1 | (cycles > 127)) << 8 * size++;
	emit(pt, first, rest, size);
}
