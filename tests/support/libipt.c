// SPDX-License-Identifier: MIT
#include "support/libipt.h"

#include <intel-pt.h>

#include "support/arrays.h"

static struct pt_config configure(const u8 *data, size_t size)
{
	return (struct pt_config){
		.size = sizeof(struct pt_config),
		.begin = (u8 *)data,
		.end = (u8 *)data + size,
	};
}

static struct libipt_packet translate(const struct pt_packet *packet)
{
#define PACKET(text, ...) \
	((struct libipt_packet){ .name = text, .has_payload = true, .payload = __VA_ARGS__ })
#define IP_PACKET(text) PACKET(text, p->ip.ip, .detail = p->ip.ipc)
	const __typeof__(packet->payload) *p = &packet->payload;

	switch (packet->type) {
	case ppt_pad:
		return PACKET("PAD", 0);
	case ppt_psb:
		return PACKET("PSB", 0);
	case ppt_psbend:
		return PACKET("PSBEND", 0);
	case ppt_fup:
		return IP_PACKET("FUP");
	case ppt_tip:
		return IP_PACKET("TIP");
	case ppt_tip_pge:
		return IP_PACKET("TIP.PGE");
	case ppt_tip_pgd:
		return IP_PACKET("TIP.PGD");
	case ppt_tnt_8:
	case ppt_tnt_64:
		return PACKET("TNT", p->tnt.payload, .detail = p->tnt.bit_size);
	case ppt_mode:
		if (p->mode.leaf == pt_mol_tsx)
			return PACKET("MODE.TSX",
				      p->mode.bits.tsx.intx | p->mode.bits.tsx.abrt << 1);
		return PACKET("MODE.Exec",
			      16 << p->mode.bits.exec.csd << 2 * p->mode.bits.exec.csl);
	case ppt_pip:
		return PACKET("PIP", p->pip.cr3, .detail = p->pip.nr);
	case ppt_vmcs:
		return PACKET("VMCS", p->vmcs.base >> 12);
	case ppt_cbr:
		return PACKET("CBR", p->cbr.ratio);
	case ppt_tsc:
		return PACKET("TSC", p->tsc.tsc);
	case ppt_tma:
		return PACKET("TMA", p->tma.ctc, .detail = p->tma.fc);
	case ppt_mtc:
		return PACKET("MTC", p->mtc.ctc);
	case ppt_cyc:
		return PACKET("CYC", p->cyc.value);
	case ppt_stop:
		return PACKET("TraceSTOP", 0);
	case ppt_ovf:
		return PACKET("OVF", 0);
	case ppt_mnt:
		return PACKET("MNT", p->mnt.payload);
	case ppt_exstop:
		return PACKET("EXSTOP", 0, .fup = p->exstop.ip);
	case ppt_mwait:
		return PACKET("MWAIT", p->mwait.hints | (u64)p->mwait.ext << 32);
	case ppt_pwre:
		return (struct libipt_packet){ .name = "PWRE" };
	case ppt_pwrx:
		return (struct libipt_packet){ .name = "PWRX" };
	case ppt_ptw:
		return PACKET("PTWRITE", p->ptw.payload, .detail = pt_ptw_size(p->ptw.plc),
			      .fup = p->ptw.ip);
	default:
		return (struct libipt_packet){ .name = "unknown" };
	}
}

libipt_packets libipt_read_packets(const u8 *data, size_t size)
{
	struct pt_config config = configure(data, size);
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	libipt_packets packets = { 0 };
	struct pt_packet packet;
	size_t offset = 0;

	if (!decoder || pt_pkt_sync_set(decoder, 0) < 0)
		abort();
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) > 0) {
		struct libipt_packet ours = translate(&packet);

		ours.offset = offset;
		ours.size = packet.size;
		offset += packet.size;
		must_push(&packets, ours);
	}
	pt_pkt_free_decoder(decoder);
	return packets;
}

static int read_code(uint8_t *to, size_t size, const struct pt_asid *asid __maybe_unused,
		     uint64_t address, void *context)
{
	const struct run *run = context;

	for (const struct program *p = run->programs; p < run->programs + RUN_PROGRAMS; p++) {
		u64 offset = address - p->address;

		if (offset < p->code.nr) {
			size = MIN(size, p->code.nr - offset);
			memcpy(to, p->code.at + offset, size);
			return size;
		}
	}
	return -pte_nomap;
}

libipt_addresses libipt_decode(const struct run *run)
{
	struct pt_config config = configure(run->tracer.bytes.at, run->tracer.bytes.nr);
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
	libipt_addresses addresses = { 0 };
	int status;

	if (!decoder || pt_image_set_callback(pt_insn_get_image(decoder), read_code, (void *)run))
		abort();
	for (status = pt_insn_sync_forward(decoder); status >= 0;) {
		struct pt_event event;
		struct pt_insn instruction;

		if (status & pts_event_pending) {
			status = pt_insn_event(decoder, &event, sizeof(event));
			continue;
		}
		status = pt_insn_next(decoder, &instruction, sizeof(instruction));
		if (status >= 0)
			must_push(&addresses, instruction.ip);
	}
	pt_insn_free_decoder(decoder);
	return addresses;
}
