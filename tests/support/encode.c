// SPDX-License-Identifier: MIT
#include "support/encode.h"

#include "support/arrays.h"

void put_number(byte_array *bytes, u64 value, int size)
{
	for (; size--; value >>= 8)
		must_push(bytes, (u8)value);
}

void put_extended(byte_array *bytes, u8 header, u64 payload, int size)
{
	put_number(bytes, header << 8 | 0x02, 2);
	put_number(bytes, payload, size);
}

void put_psb(byte_array *bytes)
{
	for (int i = 0; i < 8; i++)
		put_extended(bytes, 0x82, 0, 0);
}

void put_ip(byte_array *bytes, enum ip_header header, int form, u64 ip)
{
	static const int sizes[] = { 0, 2, 4, 6, 6, 0, 8 };

	put_number(bytes, header | form << 5, 1);
	put_number(bytes, ip, sizes[form]);
}

void put_tnt(byte_array *bytes, u64 outcomes, int count)
{
	u64 stop = 1ULL << count, bits = stop | (outcomes & (stop - 1));

	if (count > 6)
		put_extended(bytes, HEADER_LONG_TNT, bits, 6);
	else
		put_number(bytes, bits << 1, 1);
}

void put_mode_exec(byte_array *bytes, int bits, bool interrupts)
{
	put_number(bytes, 0x99, 1);
	put_number(bytes, (bits == 64) | (bits == 32) << 1 | interrupts << 2, 1);
}

void put_mode_tsx(byte_array *bytes, bool in_transaction, bool aborted)
{
	put_number(bytes, 0x99, 1);
	put_number(bytes, 0x20 | in_transaction | aborted << 1, 1);
}

void put_tsc(byte_array *bytes, u64 tsc)
{
	put_number(bytes, tsc << 8 | 0x19, 8);
}

void put_tma(byte_array *bytes, u16 crystal, u16 fast_counter)
{
	put_extended(bytes, HEADER_TMA, crystal | (u64)(fast_counter & 0x1ff) << 24, 5);
}

void put_mtc(byte_array *bytes, u8 crystal)
{
	put_number(bytes, crystal << 8 | 0x59, 2);
}

void put_cyc(byte_array *bytes, u64 cycles)
{
	put_number(bytes, cycles << 3 | (cycles > 0x1f) << 2 | 3, 1);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put_number(bytes, cycles << 1 | (cycles > 0x7f), 1);
}
