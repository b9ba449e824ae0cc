/* SPDX-License-Identifier: MIT */
/* What decoding a stretch of trace yields: edges in the order they ran, their times, and events. */
#ifndef PTCAP_PT_FLOW_H
#define PTCAP_PT_FLOW_H

#include "base/array.h"
#include "base/location.h"

/* Those up to PT_INTR_TOGGLE have the values of perf's sample flags. */
enum pt_flag {
	PT_BRANCH = 1 << 0, /* control was transferred; every taken branch has it */
	PT_CALL = 1 << 1,
	PT_RETURN = 1 << 2,
	PT_CONDITIONAL = 1 << 3,
	PT_SYSCALLRET = 1 << 4,
	PT_ASYNC = 1 << 5,
	PT_INTERRUPT = 1 << 6,
	PT_TX_ABORT = 1 << 7,
	PT_TRACE_BEGIN = 1 << 8,
	PT_TRACE_END = 1 << 9,
	PT_IN_TX = 1 << 10,
	PT_VMENTRY = 1 << 11,
	PT_VMEXIT = 1 << 12,
	PT_INTR_DISABLE = 1 << 13,
	PT_INTR_TOGGLE = 1 << 14,
	PT_ANY_EDGE = 1 << 15, /* every edge has it, so that a mask can ask for them all */
};

/*
 * Instructions that ran in a straight line, and the way control left them. Without PT_BRANCH it
 * just went on to @to: a conditional branch that was not taken, or a stretch that was cut short.
 * One branch can end several edges, since code can be entered at several places. An edge is
 * numbered once for the whole decode, and never changes.
 */
struct pt_edge {
	/* The last instruction; with PT_ASYNC, the one that did not run. 0 for PT_TRACE_BEGIN. */
	struct location from;
	struct location to; /* zero when the trace does not say */
	u32 lead;	    /* bytes from the first instruction to @from */
	u16 instructions;
	u16 flags;	  /* enum pt_flag */
	u8 size;	  /* of the instruction at @from, when it ran */
	u8 bits;	  /* 16, 32 or 64 */
	bool indirect;	  /* @to came from the trace or the return stack, not from the code */
	bool conditional; /* it ends at a conditional branch, taken or not */
};

static inline struct location pt_edge_start(const struct pt_edge *edge)
{
	return (struct location){ edge->from.region, edge->from.offset - edge->lead };
}

/* Did the instruction at @from run? Otherwise something came before it. */
static inline bool pt_edge_completes(const struct pt_edge *edge)
{
	return edge->instructions && !(edge->flags & (PT_ASYNC | PT_TX_ABORT));
}

/* Did the instruction at @from branch? Tracing can also end where it goes straight on. */
static inline bool pt_edge_branches(const struct pt_edge *edge)
{
	return pt_edge_completes(edge) &&
	       edge->flags & (edge->conditional ? PT_CONDITIONAL : PT_BRANCH);
}

/* The branches of the edges from position @edge on happened at @tsc, until the next mark. */
struct pt_mark {
	u64 tsc;
	u32 edge;
	u32 branches; /* taken before it in this flow, listed or not */
};

enum pt_error {
	PT_ERROR_BAD_PACKET = 3,
	PT_ERROR_NO_CODE = 5,
	PT_ERROR_MISMATCH = 6,
	PT_ERROR_OVERFLOW = 7,
	PT_ERROR_LOST = 8,
	PT_ERROR_LOOP = 10,
	PT_ERROR_EMULATED_PTWRITE = 11,
};

/* Trace that was never saved, rather than trace that could not be decoded. */
static inline bool pt_error_is_gap(enum pt_error error)
{
	return error == PT_ERROR_OVERFLOW || error == PT_ERROR_LOST;
}

enum pt_event_type {
	PT_EVENT_ERROR,	      /* payload: enum pt_error. What ran next is unknown. */
	PT_EVENT_SAMPLE,      /* an instruction sample, ahead of its edge; payload: its period */
	PT_EVENT_TRANSACTION, /* flags: PT_IN_TX, PT_TX_ABORT, or neither for a commit */
	PT_EVENT_PTWRITE,
	PT_EVENT_PSB, /* payload: its offset in the stream */
	PT_EVENT_CBR, /* payload: the packet's; sent when the ratio changes */
	PT_EVENT_MWAIT,
	PT_EVENT_PWRE,
	PT_EVENT_EXSTOP,
	PT_EVENT_PWRX,
	PT_EVENT_IFLAG, /* payload: the new interrupt flag */
	PT_EVENT_BLOCK, /* PEBS; payload: offset of its first BBP packet in the flow's data */
	PT_EVENT_TRACE, /* Event Trace; payload: offset of its first EVD or CFE packet there */
	PT_EVENT_GUEST, /* a span of guest execution was skipped */
	/* The rest stay inside the decoder. */
	PT_EVENT_SPACE,	 /* later edges ran in @space; ip: the TSC that chose it */
	PT_EVENT_SWITCH, /* payload: enum pt_switch_point; ip: an estimate of the TSC */
};

#define PT_INTERNAL_EVENTS (1U << PT_EVENT_SPACE | 1U << PT_EVENT_SWITCH)

enum pt_switch_point {
	PT_SWITCH_REACHED,
	PT_SWITCH_TRACE_BEGIN,
	PT_SWITCH_TRACE_END
};

/* Happens at the time of its mark, before that mark's edges. */
struct pt_event {
	u8 type;     /* enum pt_event_type */
	bool has_ip; /* the packet asked for the exact address */
	u16 flags;   /* enum pt_flag */
	u32 mark;
	u32 ticks; /* how many came before it */
	u64 ip;
	u64 to; /* where the branch that it came with went, or 0 */
	union {
		u64 payload;
		const struct space *space;
	};
};

/* The clock as it was read, before the walk caught up with it. Sample periods need this. */
struct pt_tick {
	u64 tsc, cycles;
	u32 edge, instructions; /* walked so far in this flow */
};

/*
 * Says which edges to list; any thread may call it. So that no instruction is missed, an edge with
 * none of its own, from the current place to itself, may come before an event and at a flow's end.
 */
typedef bool pt_sieve(const struct pt_edge *edge);

/* Where tracing ended. */
struct pt_stop {
	u32 instructions, ticks; /* before it in this flow */
};

struct pt_flow {
	ARRAY(u32) edges;
	ARRAY(u32) walked; /* with a sieve: the flow's instructions up to the end of each edge */
	ARRAY(struct pt_mark) marks; /* closed by one that holds the totals */
	ARRAY(struct pt_event) events;
	ARRAY(struct pt_tick) ticks;
	ARRAY(struct pt_stop) stops; /* with the ticks */
	const u8 *data;		     /* the packets */
	size_t size;
};

static inline void pt_flow_free(struct pt_flow *flow)
{
	free(flow->edges.at);
	free(flow->walked.at);
	free(flow->marks.at);
	free(flow->events.at);
	free(flow->ticks.at);
	free(flow->stops.at);
}

#endif
