// SPDX-License-Identifier: MIT
/*
 * Finding packets is serial by nature: each one's length says where the next begins. This breaks
 * the chain by treating every byte of a 32-byte block as a header, and working out for all of them
 * at once which packets would follow. Two table look-ups for each 16 bytes then pick the true
 * chain.
 */
#include "pt/scan_avx2.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <sys/platform/x86.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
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
#define equal_mask(v, value) ((u32)_mm256_movemask_epi8(_mm256_cmpeq_epi8(v, BYTES(value))))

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
	u8 exits[BLOCK], lows[BLOCK], highs[BLOCK];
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

/* Appends the chosen bytes. Writes up to 8 bytes more. */
INLINE u8 *pack_bytes(u8 *to, const u8 *bytes, u32 chosen)
{
#pragma GCC unroll 4
	for (int i = 0; i < BLOCK; i += 8) {
		u8 mask = chosen >> i;

		_mm_storeu_si64(to, _mm_shuffle_epi8(_mm_loadu_si64(bytes + i),
						     _mm_loadu_si64(&set_bits[mask])));
		to += __builtin_popcount(mask);
	}
	return to;
}

/* Appends the positions of the chosen bytes, where @base holds the block's own eight times over. */
INLINE u16 *pack_positions(u16 *to, __m128i base, u32 chosen)
{
#pragma GCC unroll 4
	for (int i = 0; i < BLOCK; i += 8) {
		u8 mask = chosen >> i;
		__m128i bits = _mm_cvtepu8_epi16(_mm_loadu_si64(&set_bits[mask]));

		_mm_storeu_si128((__m128i *)to, _mm_add_epi16(bits, base));
		base = _mm_add_epi16(base, _mm_set1_epi16(8));
		to += __builtin_popcount(mask);
	}
	return to;
}

/* A stretch of common packets. Those that need more work are listed, so that it has no branches. */
struct run {
	const u8 *data;
	size_t size;
	u32 nr_ips, nr_ticks;
	u16 ips[PT_WINDOW_ROOM];
	u16 ticks[PT_WINDOW_ROOM];	  /* what the clock needs: CYC, MTC, PGE and PGD */
	u8 new_times[PT_WINDOW_ROOM / 8]; /* a bit for each byte that became a PT_TOKEN_TIME */
	bool ends_in_time;
};

/* Writes the tokens, and fills in @run. */
INLINE void find_run(struct run *run, const struct pt_scanner *scanner, struct pt_window *window,
		     size_t limit, const bool timed)
{
	const u8 *data = run->data;
	/* An MTC that the clock cannot use makes no token. */
	const u32 mtc_is_rare = scanner->clock.crystal.tied ? 0 : ~0U;
	u8 *tokens = window->tokens + window->nr_tokens;
	u16 *ips = run->ips, *ticks = run->ticks;
	u64 after_time = pt_window_ends_in_time(window);
	__m128i base = _mm_setzero_si128();
	u32 entry = 0, rare = 0;
	size_t at;

	for (at = 0; at < limit && !rare; at += BLOCK) {
		const __m256i bytes = _mm256_loadu_si256((const __m256i *)(data + at));
		const __m256i classes = classify(bytes);
		const u32 odd = bit_mask(bytes, 0), cyc = odd & bit_mask(bytes, 1);
		const u32 mtc = equal_mask(bytes, MTC_HEADER);
		const u32 long_cyc =
			cyc & bit_mask(bytes, 2) & (odd >> 1 | (u32)data[at + BLOCK] << 31);
		u32 starts = find_starts(classes, &entry), plain;

		rare = starts & (~equal_mask(classes & BYTES(0xf0), 0) | long_cyc |
				 (timed ? mtc & mtc_is_rare : 0));
		if (unlikely(rare))
			starts &= (rare - 1) & ~rare;
		plain = starts & ~(cyc | mtc | equal_mask(bytes, 0));
		ips = pack_positions(ips, base, plain & odd);
		if (timed) {
			const u32 timing = starts & (cyc | mtc), gaps = ~(plain | timing);
			/* A carry from each timing packet runs through the gap to the next packet.
			 */
			const u64 followers = ((u64)timing << 1 | after_time) + gaps;
			const u32 new_times = timing & ~followers;
			const __m256i is_timing = _mm256_cmpeq_epi8(bytes & BYTES(3), BYTES(3)) |
						  _mm256_cmpeq_epi8(bytes, BYTES(MTC_HEADER));
			u8 renamed[BLOCK];

			after_time = followers >> BLOCK;
			memcpy(run->new_times + at / 8, &new_times, sizeof(new_times));
			_mm256_storeu_si256(
				(__m256i *)renamed,
				_mm256_blendv_epi8(bytes, BYTES(PT_TOKEN_TIME), is_timing));
			tokens = pack_bytes(tokens, renamed, plain | new_times);
			/* Of the headers with an IP, PGE and PGD are those with bit 2 clear. */
			ticks = pack_positions(ticks, base,
					       timing | (plain & odd & ~bit_mask(bytes, 2)));
		} else {
			tokens = pack_bytes(tokens, data + at, plain);
		}
		base = _mm_add_epi16(base, _mm_set1_epi16(BLOCK));
	}
	run->size = rare ? at - BLOCK + __builtin_ctz(rare) : at + entry;
	run->nr_ips = ips - run->ips;
	run->nr_ticks = ticks - run->ticks;
	run->ends_in_time = after_time;
	window->nr_tokens = tokens - window->tokens;
}

/* As pt_packet_ip(), with tables for branches: all 8 bytes after the header are read. */
INLINE void expand_ips(const struct run *run, struct pt_scanner *scanner, struct pt_window *window)
{
	static const u64 fresh[8] = {
		[PT_IP_UPDATE_16] = 0xffff, [PT_IP_UPDATE_32] = 0xffffffff,
		[PT_IP_EXTEND_48] = ~0ULL,  [PT_IP_UPDATE_48] = 0xffffffffffff,
		[PT_IP_FULL] = ~0ULL,
	};
	static const u8 extension[8] = { [PT_IP_EXTEND_48] = 16 };
	u64 *to = window->ips + window->nr_ips, ip = scanner->last_ip;
	const u8 *data = run->data;

#pragma GCC unroll 2
	for (size_t i = 0, nr = run->nr_ips; i < nr; i++) {
		const u8 *packet = data + run->ips[i];
		size_t form = *packet >> 5;
		u64 bytes = (s64)(load64(packet + 1) << extension[form]) >> extension[form];

		ip = (ip & ~fresh[form]) | (bytes & fresh[form]);
		to[i] = ip;
	}
	window->nr_ips += run->nr_ips;
	scanner->last_ip = ip;
}

INLINE bool is_cyc(const u8 *packet)
{
	return packet[0] & 2;
}

/* The count in a CYC of one or two bytes. */
INLINE u32 cyc_count(const u8 *packet)
{
	return packet[0] >> 3 | (packet[1] >> 1 << 5 & -(packet[0] >> 2 & 1));
}

INLINE bool is_new_time(const struct run *run, u32 position)
{
	return run->new_times[position / 8] >> position % 8 & 1;
}

/* Surveys from the MTC that is tick @i. The list saves parsing the packets again. */
INLINE void survey_run(const struct run *run, size_t i, struct pt_clock *clock, const u8 *end)
{
	struct pt_survey survey = pt_survey_start(clock), rest;
	struct pt_clock copy;

	while (++i < run->nr_ticks) {
		const u8 *packet = run->data + run->ticks[i];

		if (is_cyc(packet)) {
			survey.cycles += cyc_count(packet);
		} else if (*packet == MTC_HEADER) {
			survey.after_cyc &= !is_new_time(run, run->ticks[i]);
			if (pt_survey_mtc(&survey, clock, packet[1]))
				return;
		} else if ((*packet & PT_TOKEN_TYPE) == PT_TOKEN_PGD) {
			return;
		}
		survey.after_cyc = is_cyc(packet);
	}
	survey.after_cyc &= run->ends_in_time;
	/* Only copies have their address taken, so that the originals can live in registers. */
	rest = survey;
	copy = *clock;
	pt_survey_finish(&rest, &copy, run->data + run->size, end - run->data - run->size, 0);
	clock->rate = copy.rate;
	clock->measured = copy.measured;
}

static AVX2 void run_clock(const struct run *run, struct pt_scanner *scanner,
			   struct pt_window *window)
{
	struct pt_clock clock = scanner->clock;
	size_t nr_times = window->nr_times;

	for (size_t i = 0, nr = run->nr_ticks; i < nr; i++) {
		const u8 *packet = run->data + run->ticks[i];
		const bool new_time = is_new_time(run, run->ticks[i]);

		if (is_cyc(packet)) {
			pt_clock_cyc(&clock, cyc_count(packet));
			clock.after_cyc = true;
		} else if (*packet == MTC_HEADER) {
			pt_clock_mtc(&clock, packet[1]);
			if (clock.after_cyc && !new_time) {
				pt_clock_anchor(&clock);
				survey_run(run, i, &clock, scanner->data + scanner->size);
			}
			clock.after_cyc = false;
		} else {
			pt_clock_tracing(&clock, (*packet & PT_TOKEN_TYPE) == PT_TOKEN_PGE);
			continue;
		}
		nr_times += new_time;
		window->times[nr_times - 1] = clock.now;
	}
	clock.after_cyc &= run->ends_in_time;
	scanner->clock = clock;
	window->nr_times = nr_times;
}

AVX2 void pt_scan_avx2(struct pt_scanner *scanner, struct pt_window *window, size_t limit)
{
	const size_t left = scanner->size - scanner->offset;
	struct run run;

	/* Rare packets come in groups, and nearly all start so. */
	if (left <= BLOCK + OVERREAD || scanner->data[scanner->offset] == 0x02)
		return;
	run.data = scanner->data + scanner->offset;
	limit = MIN(limit - scanner->offset, left - BLOCK - OVERREAD);
	if (scanner->timed) {
		find_run(&run, scanner, window, limit, true);
		run_clock(&run, scanner, window);
	} else {
		find_run(&run, scanner, window, limit, false);
	}
	expand_ips(&run, scanner, window);
	scanner->offset += run.size;
}

#else

bool pt_scan_has_avx2(void)
{
	return false;
}

void pt_scan_avx2(struct pt_scanner *scanner __maybe_unused,
		  struct pt_window *window __maybe_unused, size_t limit __maybe_unused)
{
}

#endif
