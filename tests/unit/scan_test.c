// SPDX-License-Identifier: MIT
/* Random packet streams: the parser against libipt, and the scanner's two paths against both. */
#include <setjmp.h>
#include <stdarg.h>

#include "pt/scan_avx2.h"
#include "pt/sync.h"
#include "support/encode.h"
#include "support/libipt.h"
#include "support/random.h"
#include "support/scans.h"

#include <cmocka.h>

#define SEEDS 400

enum kind {
	KIND_PAD,
	KIND_TNT,
	KIND_IP,
	KIND_MTC,
	KIND_CYC,
	KIND_PSB,
	KIND_RARE,
	NR_KINDS
};

struct maker {
	struct random random;
	byte_array bytes;
	struct pt_config config;
	u64 tsc;
	u8 mtc;
	bool beyond_libipt; /* include the packets that libipt 2.0 does not know */
};

static void add_tsc(struct maker *maker)
{
	maker->tsc += random_below(&maker->random, 1 << 22);
	if (random_percent(&maker->random, 50))
		put_cyc(&maker->bytes, random_below(&maker->random, 100));
	put_tsc(&maker->bytes, maker->tsc);
	if (random_percent(&maker->random, 90))
		put_tma(&maker->bytes, maker->mtc << (maker->config.ctl >> 14), maker->tsc);
}

static void add_psb(struct maker *maker)
{
	put_psb(&maker->bytes);
	add_tsc(maker);
	put_extended(&maker->bytes, HEADER_CBR, 20 + random_below(&maker->random, 2), 2);
	if (random_percent(&maker->random, 50))
		put_ip(&maker->bytes, HEADER_FUP, 3, random_bits(&maker->random));
	put_extended(&maker->bytes, HEADER_PSBEND, 0, 0);
}

static void add_block(struct maker *maker)
{
	for (int blocks = 1 + random_below(&maker->random, 2); blocks--;) {
		bool narrow = random_percent(&maker->random, 50);

		put_extended(&maker->bytes, HEADER_BBP, narrow << 7 | 4, 1);
		for (int id = random_below(&maker->random, 20); id--;) {
			put_number(&maker->bytes, id << 3 | 4, 1);
			put_number(&maker->bytes, random_bits(&maker->random), narrow ? 4 : 8);
		}
	}
	put_extended(&maker->bytes, HEADER_BEP, 0, 0);
}

static void add_rare(struct maker *maker)
{
	static const struct {
		u8 header, size;
	} plain[] = {
		{ HEADER_PTW4, 4 },   { HEADER_PTW8 | HEADER_WITH_FUP, 8 },
		{ HEADER_PWRE, 2 },   { HEADER_EXSTOP | HEADER_WITH_FUP, 0 },
		{ HEADER_PIP, 6 },    { HEADER_EXSTOP, 0 },
		{ HEADER_STOP, 0 },   { HEADER_PWRX, 5 },
		{ HEADER_MWAIT, 8 },  { HEADER_VMCS, 5 },
		{ HEADER_PSBEND, 0 }, { HEADER_OVF, 0 },
	};
	u64 value = random_bits(&maker->random);
	u32 which = random_below(&maker->random, ARRAY_SIZE(plain));
	byte_array *bytes = &maker->bytes;

	switch (random_below(&maker->random, maker->beyond_libipt ? 12 : 9)) {
	case 0:
		return put_tnt(bytes, value, 7 + random_below(&maker->random, 41));
	case 1:
		return put_cyc(bytes, value >> (10 + random_below(&maker->random, 50)) >>
					      (maker->beyond_libipt ? 20 : 0));
	case 2:
		return put_mode_exec(bytes, 16 << value % 3, false);
	case 3:
		return put_mode_tsx(bytes, value % 3 == 1, value % 3 == 2);
	case 4:
		return add_tsc(maker);
	case 5:
		put_extended(bytes, HEADER_MNT, 0x88, 1);
		return put_number(bytes, value, 8);
	case 6:
		return put_extended(bytes, HEADER_CBR, 20 + value % 3, 2);
	case 9:
		return add_block(maker);
	case 11:
		return put_number(bytes, 0xf30207 | (value & 0xf8), 3); /* erratum SKD007 */
	case 10:
		return put_extended(bytes, HEADER_CFE, value, 2);
	default:
		return put_extended(bytes, plain[which].header, value, plain[which].size);
	}
}

static void add_packet(struct maker *maker, enum kind kind)
{
	static const enum ip_header headers[] = { HEADER_TIP, HEADER_TIP, HEADER_TIP, HEADER_PGE,
						  HEADER_PGE, HEADER_PGD, HEADER_FUP };
	static const int forms[] = { 0, 1, 2, 3, 4, 6 };
	u64 value = random_bits(&maker->random);
	u32 choice = random_below(&maker->random, 42);

	switch (kind) {
	case KIND_PAD:
		return put_number(&maker->bytes, 0, 1 + (choice < 2) * value % 70);
	case KIND_TNT:
		return put_tnt(&maker->bytes, value, 1 + choice % 6);
	case KIND_IP:
		return put_ip(&maker->bytes, headers[choice % 7], forms[choice % 6], value);
	case KIND_MTC:
		return put_mtc(&maker->bytes, maker->mtc += 1 + !choice);
	case KIND_CYC:
		return put_cyc(&maker->bytes, value % (choice < 10 ? 1000 : 32));
	case KIND_PSB:
		return add_psb(maker);
	default:
		return add_rare(maker);
	}
}

/* Each seed has its own mix, from which any kind may be missing. */
static struct maker make_stream(u32 seed, bool beyond_libipt)
{
	static const u32 most[NR_KINDS] = { 500, 1000, 500, 200, 1000, 4, 30 };
	struct maker maker = { .random = random_seeded(seed), .beyond_libipt = beyond_libipt };
	size_t size = random_below(&maker.random, 20000);
	u32 sums[NR_KINDS], sum = 0;

	maker.tsc = random_bits(&maker.random) >> 12;
	maker.config = (struct pt_config){
		.cpu = { .family = beyond_libipt ? 6 : 0, .model = seed % 2 ? 0x5e : 0x55 },
		.ctl = random_below(&maker.random, 4) * 3 << 14,
		.tsc_ctc_numerator = 100 + seed % 7,
		.tsc_ctc_denominator = seed % 19 ? 2 : 0,
		.max_non_turbo_ratio = 24,
	};
	for (int kind = 0; kind < NR_KINDS; kind++) {
		if (random_percent(&maker.random, 75))
			sum += random_below(&maker.random, most[kind]);
		sums[kind] = sum;
	}
	add_psb(&maker);
	while (maker.bytes.nr < size) {
		u32 pick = random_below(&maker.random, sum), kind = 0;

		while (kind < KIND_RARE && pick >= sums[kind])
			kind++;
		add_packet(&maker, kind);
	}
	/* Lets a sanitizer see any read past the end. */
	maker.bytes.at = realloc(maker.bytes.at, maker.bytes.nr);
	return maker;
}

static void parser_agrees_with_libipt(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < SEEDS / 4; seed++) {
		byte_array bytes = make_stream(seed, false).bytes;
		libipt_packets expected = libipt_read_packets(bytes.at, bytes.nr);
		size_t at = 0;
		u8 item_size = 0;

		for (size_t i = 0; i < expected.nr; i++) {
			const struct libipt_packet *theirs = &expected.at[i];
			char text[PT_PACKET_TEXT_MAX];
			struct pt_packet ours;

			assert_false(pt_packet_parse(bytes.at + at, theirs->size - 1, &item_size,
						     &ours));
			assert_true(
				pt_packet_parse(bytes.at + at, theirs->size, &item_size, &ours));
			pt_packet_text(&ours, text);
			*strchrnul(text, ' ') = 0;
			assert_string_equal(text, theirs->name);
			assert_int_equal(ours.size, theirs->size);
			assert_int_equal(ours.detail, theirs->detail);
			assert_int_equal(ours.fup, theirs->fup);
			if (theirs->has_payload)
				assert_int_equal(ours.payload, theirs->payload);
			at += ours.size;
		}
		assert_int_equal(at, bytes.nr);
		free(expected.at);
		free(bytes.at);
	}
}

struct cursor {
	const struct scan *scan;
	size_t token, ip;
};

static u8 next_token(struct cursor *cursor)
{
	assert_true(cursor->token < cursor->scan->tokens.nr);
	return cursor->scan->tokens.at[cursor->token++];
}

static void expect_outcomes(struct cursor *cursor, const struct libipt_packet *packet)
{
	u64 bits = 1;

	while (!(bits >> packet->detail)) {
		u8 token = next_token(cursor);
		int count = 30 - __builtin_clz(token);

		assert_false(token & 1);
		bits = bits << count | (token >> 1 & ((1 << count) - 1));
	}
	assert_int_equal(bits, packet->payload | 1ULL << packet->detail);
}

static u64 updated_ip(u64 ip, const struct libipt_packet *packet)
{
	if (packet->detail == PT_IP_EXTEND_48)
		ip = packet->payload >> 47 ? ~0ULL : 0;
	memcpy(&ip, &packet->payload, packet->size - 1);
	return ip;
}

static void tokens_agree_with_libipt(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < SEEDS / 2; seed++) {
		struct maker maker = make_stream(seed, false);
		libipt_packets packets = libipt_read_packets(maker.bytes.at, maker.bytes.nr);
		struct pt_scanner scanner;
		struct scan scan;
		struct cursor cursor = { .scan = &scan };
		u64 ip = 0;

		pt_scan_start(&scanner, &maker.config, maker.bytes.at, maker.bytes.nr, 0, false);
		scan = scan_all(&scanner);
		for (const struct libipt_packet *p = packets.at; p < packets.at + packets.nr; p++) {
			if (!strcmp(p->name, "TNT")) {
				expect_outcomes(&cursor, p);
			} else if (strstr("TIP.PGE TIP.PGD FUP", p->name)) {
				ip = updated_ip(ip, p);
				assert_int_equal(next_token(&cursor), maker.bytes.at[p->offset]);
				assert_int_equal(scan.ips.at[cursor.ip++], ip);
			} else if (!strstr("PAD TSC TMA MTC CYC", p->name)) {
				ip = strcmp(p->name, "PSB") ? ip : 0;
				assert_int_equal(next_token(&cursor), PT_TOKEN_OTHER);
				assert_int_equal(scan.ips.at[cursor.ip++], p->offset);
			}
		}
		assert_int_equal(cursor.token, scan.tokens.nr);
		scan_free(&scan);
		free(packets.at);
		free(maker.bytes.at);
	}
}

static void paths_agree_even_on_damage(void **state __maybe_unused)
{
	if (!pt_scan_has_avx2())
		print_message("this CPU has no AVX2, so only the scalar path runs\n");
	for (u32 seed = 0; seed < SEEDS; seed++) {
		struct maker maker = make_stream(seed, true);
		u8 *data = maker.bytes.at;
		size_t size = maker.bytes.nr;

		if (!scan_paths_agree(&maker.config, data, size))
			fail_msg("seed %u", seed);
		for (int i = 0; i < 6; i++)
			data[random_below(&maker.random, size)] = random_bits(&maker.random);
		if (!scan_paths_agree(&maker.config, data, size - seed % 9))
			fail_msg("seed %u, damaged", seed);
		free(data);
	}
}

static void every_header_is_classified_alike(void **state __maybe_unused)
{
	for (u32 header = 0; header < 256; header++) {
		for (int place = 0; place < 64; place++) {
			struct maker maker = { .config = { .tsc_ctc_numerator = 9,
							   .tsc_ctc_denominator = 1 } };

			add_psb(&maker);
			for (int i = 0; i < 160; i++)
				put_number(&maker.bytes,
					   i == place ? header : 0x06U + place % 2 * 5, 1);
			assert_true(
				scan_paths_agree(&maker.config, maker.bytes.at, maker.bytes.nr));
			free(maker.bytes.at);
		}
	}
}

/* A scan that starts at a later PSB, once warmed, ends with the times of a scan of everything. */
static void warm_clock_matches_one_long_scan(void **state __maybe_unused)
{
	struct pt_window scratch;

	for (u32 seed = 0; seed < SEEDS / 2; seed++) {
		struct maker maker = make_stream(seed, true);
		size_t size = maker.bytes.nr, last = pt_previous_psb(maker.bytes.at, size, size);
		struct pt_scanner scanner;
		struct scan whole, part;

		pt_scan_start(&scanner, &maker.config, maker.bytes.at, size, 0, true);
		whole = scan_all(&scanner);
		pt_scan_start(&scanner, &maker.config, maker.bytes.at + last, size - last, 0, true);
		pt_scan_warm(&scanner, last, &scratch);
		part = scan_all(&scanner);
		assert_in_range(part.times.nr, 1, whole.times.nr);
		for (size_t i = 1; i <= part.times.nr; i++)
			assert_int_equal(part.times.at[part.times.nr - i].tsc,
					 whole.times.at[whole.times.nr - i].tsc);
		scan_free(&whole);
		scan_free(&part);
		free(maker.bytes.at);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parser_agrees_with_libipt),
		cmocka_unit_test(tokens_agree_with_libipt),
		cmocka_unit_test(paths_agree_even_on_damage),
		cmocka_unit_test(every_header_is_classified_alike),
		cmocka_unit_test(warm_clock_matches_one_long_scan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
