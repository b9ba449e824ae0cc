// SPDX-License-Identifier: MIT
/*
 * Finding packets is serial by nature: each one's length says where the next begins. This breaks
 * the chain by treating every byte of a 32-byte block as a header, and working out for all of them
 * at once which packets would follow. Two table look-ups for each 16 bytes then pick the true
 * chain.
 */
#include "pt/scan_avx2.h"

#include <immintrin.h>
#include <sys/platform/x86.h>

#include "pt/errata.h"

#define AVX2 PT_AVX2
#define INLINE static inline __attribute__((always_inline)) AVX2

#define BLOCK 32
#define OVERREAD 16 /* the last byte of a block can start a 9-byte packet */
#define MTC_HEADER 0x59

bool pt_scan_has_avx2(void)
{
	return CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(BMI1) && CPU_FEATURE_ACTIVE(BMI2) &&
	       CPU_FEATURE_ACTIVE(POPCNT);
}

/* For each 8-bit mask, the numbers of its set bits, a byte each. */
#define SLOT(m, i) ((u64)((m) >> (i)&1) * (i) << 8 * __builtin_popcount((m) & ((1 << (i)) - 1)))
#define SET_BITS(m) \
	(SLOT(m, 1) | SLOT(m, 2) | SLOT(m, 3) | SLOT(m, 4) | SLOT(m, 5) | SLOT(m, 6) | SLOT(m, 7))
#define SET_BITS_4(m) SET_BITS(m), SET_BITS((m) + 1), SET_BITS((m) + 2), SET_BITS((m) + 3)
#define SET_BITS_16(m) SET_BITS_4(m), SET_BITS_4((m) + 4), SET_BITS_4((m) + 8), SET_BITS_4((m) + 12)
#define SET_BITS_64(m) \
	SET_BITS_16(m), SET_BITS_16((m) + 16), SET_BITS_16((m) + 32), SET_BITS_16((m) + 48)
static const u64 set_bits[256] = { SET_BITS_64(0), SET_BITS_64(64), SET_BITS_64(128),
				   SET_BITS_64(192) };

#define LANES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)
#define BYTES(value) _mm256_set1_epi8((char)(value))

/* One bit for each byte of @v, taken from bit @n of that byte. */
#define bit_mask(v, n) ((u32)_mm256_movemask_epi8(_mm256_slli_epi16(v, 7 - (n))))

/*
 * What each byte would be as a header: the AND of an entry for its low nibble and one for its high.
 * The low four bits of the result count the bytes after the header. The others mark rare packets.
 */
enum {
	ONE_MORE = 0x01,   /* MTC, or CYC that goes on */
	IP_BYTES = 0x0e,   /* 0, 2, 4, 6 or 8 */
	EXTENDED = 0x10,   /* 02 */
	UNDEFINED = 0x20,  /* x5 */
	NOT_MTC = 0x40,	   /* x9 but 59: TSC, MODE or undefined */
	RESERVED_IP = -128 /* compression 5 or 7 */
};

INLINE __m256i classify(__m256i bytes)
{
	enum {
		IP = IP_BYTES | RESERVED_IP,
		ANY = ONE_MORE | UNDEFINED | NOT_MTC
	};
	const __m256i by_low = LANES(0, IP, EXTENDED, 0, 0, UNDEFINED, 0, ONE_MORE, 0,
				     ONE_MORE | NOT_MTC, 0, 0, 0, IP, 0, ONE_MORE);
	const __m256i by_high =
		LANES(ANY | EXTENDED, ANY, ANY | 2, ANY | 2, ANY | 4, (ANY & ~NOT_MTC) | 4, ANY | 6,
		      ANY | 6, ANY | 6, ANY | 6, ANY | RESERVED_IP, ANY | RESERVED_IP, ANY | 8,
		      ANY | 8, ANY | RESERVED_IP, ANY | RESERVED_IP);

	return _mm256_shuffle_epi8(by_low, bytes & BYTES(0xf)) &
	       _mm256_shuffle_epi8(by_high, _mm256_srli_epi16(bytes, 4) & BYTES(0xf));
}

/*
 * The packet starts in a block, given the first. @entry moves on to the first in the next block.
 *
 * Each byte points at the packet that would follow it, and holds its own position as a bit of a
 * 16-bit set. Every round adds the set of the byte pointed at, and doubles the pointer's reach;
 * four rounds cross a lane. Pointers are biased by 0x70, so one that has left its lane has bit 7
 * set: the shuffle then yields zero, which changes neither the set nor, under a maximum, the
 * pointer.
 */
INLINE u32 find_starts(__m256i classes, u32 *entry)
{
	__m256i next = _mm256_add_epi8(classes & BYTES(0xf),
				       LANES(0x71, 0x72, 0x73, 0x74, 0x75, 0x76, 0x77, 0x78, 0x79,
					     0x7a, 0x7b, 0x7c, 0x7d, 0x7e, 0x7f, -128));
	__m256i low = LANES(1, 2, 4, 8, 16, 32, 64, -128, 0, 0, 0, 0, 0, 0, 0, 0);
	__m256i high = LANES(0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, -128);
	_Alignas(BLOCK) u8 exits[BLOCK], lows[BLOCK], highs[BLOCK];
	size_t first = *entry, second;

#pragma GCC unroll 4
	for (int round = 0; round < 4; round++) {
		low |= _mm256_shuffle_epi8(low, next);
		high |= _mm256_shuffle_epi8(high, next);
		next = _mm256_max_epu8(next, _mm256_shuffle_epi8(next, next));
	}
	_mm256_storeu_si256((__m256i *)exits, next & BYTES(0xf));
	_mm256_storeu_si256((__m256i *)lows, low);
	_mm256_storeu_si256((__m256i *)highs, high);
	second = 16 + (size_t)exits[first];
	*entry = exits[second];
	return lows[first] | highs[first] << 8 | lows[second] << 16 | (u32)highs[second] << 24;
}

#define MAX_BLOCKS (PT_WINDOW_BYTES / BLOCK)

/* A bit for each byte of a run. */
union byte_set {
	u32 blocks[MAX_BLOCKS];
	u8 eights[MAX_BLOCKS * 4];
};

/* A stretch of common packets. Each pass over it is a small loop with few branches. */
struct run {
	const u8 *data;
	size_t size, nr_blocks;
	union byte_set tokens, ips;
	bool has_full_ip;
	/* The rest is for the clock. */
	union byte_set cycs, stops; /* a stop is an MTC, a PGE or a PGD */
	union byte_set new_times;   /* timing packets that follow no other: each makes a token */
	bool has_cyc, has_stop, ends_in_time;
	u8 renamed[PT_WINDOW_BYTES]; /* the data, with PT_TOKEN_TIME for every timing header */
};

INLINE bool set_has(const union byte_set *set, u32 position)
{
	return set->blocks[position / BLOCK] >> position % BLOCK & 1;
}

/* Copies the bytes that are in the set, and returns how many. Writes up to 8 more. */
static AVX2 size_t pack_bytes(u8 *to, const u8 *bytes, const union byte_set *set, size_t nr_blocks)
{
	size_t nr = 0;

	for (const u8 *mask = set->eights; nr_blocks--; mask += 4, bytes += BLOCK) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++) {
			const size_t chosen = mask[i];

			_mm_storeu_si64(to + nr,
					_mm_shuffle_epi8(_mm_loadu_si64(bytes + 8 * i),
							 _mm_loadu_si64(&set_bits[chosen])));
			nr += __builtin_popcountll(chosen);
		}
	}
	return nr;
}

/* The same for their positions. */
static AVX2 size_t pack_positions(u16 *to, const union byte_set *set, size_t nr_blocks)
{
	__m128i base = _mm_setzero_si128();
	size_t nr = 0;

	for (const u8 *mask = set->eights; nr_blocks--; mask += 4) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++) {
			const size_t chosen = mask[i];
			__m128i bits = _mm_cvtepu8_epi16(_mm_loadu_si64(&set_bits[chosen]));

			_mm_storeu_si128((__m128i *)(to + nr), _mm_add_epi16(bits, base));
			base = _mm_add_epi16(base, _mm_set1_epi16(8));
			nr += __builtin_popcountll(chosen);
		}
	}
	return nr;
}

#define load_block(data) _mm256_loadu_si256((const __m256i *)(data))
#define equal_bytes(v, value) _mm256_cmpeq_epi8(v, BYTES(value))

/* Sorts the packets of up to @limit bytes into the run's sets. */
INLINE void find_run(struct run *run, const struct pt_scanner *scanner, size_t limit,
		     const bool timed)
{
	/* An MTC that the clock cannot use makes no token. */
	const u32 mtc_is_rare = timed && !scanner->clock.crystal.tied ? ~0U : 0;
	const bool cut_cycs = scanner->errata & PT_SKD007;
	const u8 *data = run->data;
	u64 after_time = run->ends_in_time;
	u32 entry = 0, rare = 0, cycs = 0, stops = 0, full_ips = 0;
	size_t n;

	for (n = 0; n * BLOCK < limit && !rare; n++, data += BLOCK) {
		const __m256i bytes = load_block(data), second = load_block(data + 1);
		const __m256i classes = classify(bytes);
		const __m256i is_mtc = equal_bytes(bytes, MTC_HEADER);
		const __m256i is_timing = equal_bytes(bytes & BYTES(3), 3) | is_mtc;
		const __m256i goes_on = equal_bytes(bytes & BYTES(7), 7);
		const u32 any_timing = bit_mask(is_timing, 7), mtc = bit_mask(is_mtc, 7);
		u32 starts = find_starts(classes, &entry), plain;

		/* With saturation, adding 0x70 sets bit 7 if any of the top four bits is set. */
		rare = bit_mask(_mm256_adds_epu8(classes | (goes_on & _mm256_slli_epi16(second, 7) &
							    BYTES(0x80)),
						 BYTES(0x70)),
				7) |
		       (mtc & mtc_is_rare);
		if (cut_cycs)
			rare |= bit_mask(
				goes_on & equal_bytes(second, PT_OVF_BYTES & 0xff) &
					equal_bytes(load_block(data + 2), PT_OVF_BYTES >> 8),
				7);
		rare &= starts;
		if (unlikely(rare))
			starts &= (rare - 1) & ~rare;
		plain = starts & ~(any_timing | bit_mask(equal_bytes(bytes, 0), 7));
		run->ips.blocks[n] = plain & bit_mask(bytes, 0);
		run->tokens.blocks[n] = plain;
		full_ips |= starts & bit_mask(classes, 3);
		if (timed) {
			const u32 timing = starts & any_timing, gaps = ~(plain | timing);
			/* Each timing packet's carry runs through the gap to the next packet. */
			const u64 followers = ((u64)timing << 1 | after_time) + gaps;

			after_time = followers >> BLOCK;
			run->new_times.blocks[n] = timing & ~followers;
			run->tokens.blocks[n] |= run->new_times.blocks[n];
			cycs |= run->cycs.blocks[n] = timing & ~mtc;
			/* Of the headers with an IP, PGE and PGD are those with bit 2 clear. */
			stops |= run->stops.blocks[n] =
				(timing & mtc) | (run->ips.blocks[n] & ~bit_mask(bytes, 2));
			_mm256_storeu_si256(
				(__m256i *)(run->renamed + n * BLOCK),
				_mm256_blendv_epi8(bytes, BYTES(PT_TOKEN_TIME), is_timing));
		}
	}
	run->nr_blocks = n;
	run->size = rare ? (n - 1) * BLOCK + __builtin_ctz(rare) : n * BLOCK + entry;
	run->has_full_ip = full_ips;
	run->has_cyc = cycs;
	run->has_stop = stops;
	run->ends_in_time = after_time;
}

/* The bits of an address that a packet replaces, by its header. */
#define FORM(compression, bits) [(compression) << 5 ...((compression) << 5) + 31] = (bits)
static const u64 fresh_bits[256] = {
	FORM(PT_IP_UPDATE_16, 0xffff), FORM(PT_IP_UPDATE_32, 0xffffffff),
	FORM(PT_IP_EXTEND_48, ~0ULL),  FORM(PT_IP_UPDATE_48, 0xffffffffffff),
	FORM(PT_IP_FULL, ~0ULL),
};

/* As pt_packet_ip(), without branches. It reads from the byte before a header to 8 after it. */
INLINE u64 expand(u64 *to, const u8 *data, const u16 *positions, size_t nr, u64 ip,
		  const bool may_be_full)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < nr; i++) {
		const size_t at = positions[i];
		const u64 header = data[at];
		u64 bytes = (s64)load64(data + at - 1) >> 16;

		if (may_be_full)
			bytes ^= (bytes ^ load64(data + at + 1)) & -(header >> 6 & header >> 7);
		ip ^= (ip ^ bytes) & fresh_bits[header];
		to[i] = ip;
	}
	return ip;
}

INLINE void expand_ips(const struct run *run, struct pt_scanner *scanner, struct pt_window *window)
{
	u64 *to = window->ips + window->nr_ips, ip = scanner->last_ip;
	u16 positions[PT_WINDOW_ROOM];
	const size_t nr = pack_positions(positions, &run->ips, run->nr_blocks);

	scanner->last_ip = run->has_full_ip ? expand(to, run->data, positions, nr, ip, true) :
					      expand(to, run->data, positions, nr, ip, false);
	window->nr_ips += nr;
}

/* A run's timing packets. The CYCs between two stops form a group, all at one pace. */
struct ticks {
	size_t nr_stops;
	u16 stops[PT_WINDOW_ROOM], cycs[PT_WINDOW_ROOM]; /* positions */
	/* Group i comes before stop i, and ends where group i + 1 starts; the last has no stop. */
	u16 groups[PT_WINDOW_ROOM];
	u32 sums[PT_WINDOW_ROOM]; /* of the CYCs before each */
};

static AVX2 void list_ticks(const struct run *run, struct ticks *ticks)
{
	const size_t nr_stops =
		run->has_stop ? pack_positions(ticks->stops, &run->stops, run->nr_blocks) : 0;
	u16 before[MAX_BLOCKS];
	size_t nr_cycs;
	u32 sum = 0;

	ticks->nr_stops = nr_stops;
	if (!run->has_cyc) {
		memset(ticks->groups, 0, (nr_stops + 2) * sizeof(*ticks->groups));
		ticks->sums[0] = 0;
		return;
	}
	nr_cycs = pack_positions(ticks->cycs, &run->cycs, run->nr_blocks);
	ticks->sums[0] = ticks->groups[0] = 0;
#pragma GCC unroll 2
	for (size_t i = 0; i < nr_cycs; i++) {
		u32 bytes = load16(run->data + ticks->cycs[i]);

		/* Five bits of the first byte, and seven of the second if bit 2 asks for it. */
		bytes = _bzhi_u32(bytes, 8 + 2 * (bytes & 4));
		ticks->sums[i + 1] = sum += (u8)bytes >> 3 | bytes >> 9 << 5;
	}
	for (size_t n = 0, nr = 0; n < run->nr_blocks; n++) {
		before[n] = nr;
		nr += __builtin_popcount(run->cycs.blocks[n]);
	}
	for (size_t i = 0; i < nr_stops; i++) {
		u32 n = ticks->stops[i] / BLOCK, bit = ticks->stops[i] % BLOCK;

		ticks->groups[i + 1] =
			before[n] + __builtin_popcount(_bzhi_u32(run->cycs.blocks[n], bit));
	}
	ticks->groups[nr_stops + 1] = nr_cycs;
}

INLINE bool group_has_cyc(const struct ticks *ticks, size_t i)
{
	return ticks->groups[i + 1] != ticks->groups[i];
}

INLINE u32 group_cycles(const struct ticks *ticks, size_t i)
{
	return ticks->sums[ticks->groups[i + 1]] - ticks->sums[ticks->groups[i]];
}

/* Surveys from group @i on. The lists save parsing the packets again. */
INLINE void survey_run(const struct run *run, const struct ticks *ticks, size_t i,
		       struct pt_clock *clock, const u8 *end)
{
	struct pt_survey survey = pt_survey_start(clock), rest;

	for (;; i++) {
		const u8 *stop;

		survey.cycles += group_cycles(ticks, i);
		survey.after_cyc |= group_has_cyc(ticks, i);
		if (unlikely(i == ticks->nr_stops))
			break;
		stop = run->data + ticks->stops[i];
		survey.after_cyc &= !set_has(&run->new_times, ticks->stops[i]);
		if (*stop == MTC_HEADER ? pt_survey_mtc(&survey, clock, stop[1]) :
					  (*stop & PT_TOKEN_TYPE) == PT_TOKEN_PGD)
			return;
		survey.after_cyc = false;
	}
	/* Only a copy has its address taken, so that the original can live in registers. */
	rest = survey;
	rest.after_cyc &= run->ends_in_time;
	pt_survey_finish(&rest, clock, run->data + run->size, end - run->data - run->size, 0);
}

static AVX2 void run_clock(const struct run *run, struct pt_scanner *scanner,
			   struct pt_window *window)
{
	struct pt_clock *clock = &scanner->clock;
	struct pt_time *next = window->times + window->nr_times;
	struct ticks ticks;

	list_ticks(run, &ticks);
	for (size_t i = 0;; i++) {
		const u8 *stop;
		bool new_time;

		if (group_has_cyc(&ticks, i)) {
			const struct pt_pace pace = pt_clock_pace(clock);
			const size_t first = ticks.groups[i], end = ticks.groups[i + 1];
			const u32 base = ticks.sums[first];

			for (size_t k = first; k < end; k++) {
				next += set_has(&run->new_times, ticks.cycs[k]);
				next[-1] = pt_pace_after(&pace, ticks.sums[k + 1] - base);
			}
			pt_clock_cyc(clock, group_cycles(&ticks, i));
			clock->after_cyc = true;
		}
		if (i == ticks.nr_stops)
			break;
		stop = run->data + ticks.stops[i];
		new_time = set_has(&run->new_times, ticks.stops[i]);
		if (*stop == MTC_HEADER) {
			pt_clock_mtc(clock, stop[1]);
			next += new_time;
			next[-1] = clock->now;
			if (clock->after_cyc && !new_time) {
				pt_clock_anchor(clock);
				survey_run(run, &ticks, i + 1, clock,
					   scanner->data + scanner->size);
			}
		} else {
			pt_clock_tracing(clock, (*stop & PT_TOKEN_TYPE) == PT_TOKEN_PGE);
		}
		clock->after_cyc = false;
	}
	clock->after_cyc &= run->ends_in_time;
	window->nr_times = next - window->times;
}

AVX2 void pt_scan_avx2(struct pt_scanner *scanner, struct pt_window *window, size_t limit)
{
	const size_t left = scanner->size - scanner->offset;
	struct run run;

	/* Rare packets come in groups, and nearly all start so. */
	if (!scanner->offset || left <= BLOCK + OVERREAD || scanner->data[scanner->offset] == 0x02)
		return;
	run.data = scanner->data + scanner->offset;
	limit = MIN(limit - scanner->offset, left - BLOCK - OVERREAD);
	run.ends_in_time = pt_window_ends_in_time(window);
	if (scanner->timed) {
		find_run(&run, scanner, limit, true);
		run_clock(&run, scanner, window);
	} else {
		find_run(&run, scanner, limit, false);
	}
	window->nr_tokens +=
		pack_bytes(window->tokens + window->nr_tokens,
			   scanner->timed ? run.renamed : run.data, &run.tokens, run.nr_blocks);
	expand_ips(&run, scanner, window);
	scanner->offset += run.size;
}
