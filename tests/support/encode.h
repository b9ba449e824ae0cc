/* SPDX-License-Identifier: MIT */
/* Writes PT packets. It shares no constant with the parser that it tests. */
#ifndef PTCAP_TESTS_ENCODE_H
#define PTCAP_TESTS_ENCODE_H

#include "base/array.h"

/* A zeroed one is empty; free(bytes.at) releases it. */
typedef ARRAY(u8) byte_array;

/* Appends the low @size bytes of @value, little-endian. */
void put_number(byte_array *bytes, u64 value, int size);

enum ip_header {
	HEADER_PGD = 0x01,
	HEADER_TIP = 0x0d,
	HEADER_PGE = 0x11,
	HEADER_FUP = 0x1d,
};

/* The second bytes of the headers that start with 02. */
enum extended_header {
	HEADER_CBR = 0x03,
	HEADER_PTW4 = 0x12,
	HEADER_CFE = 0x13,
	HEADER_PWRE = 0x22,
	HEADER_PSBEND = 0x23,
	HEADER_PTW8 = 0x32,
	HEADER_BEP = 0x33,
	HEADER_PIP = 0x43,
	HEADER_EXSTOP = 0x62,
	HEADER_BBP = 0x63,
	HEADER_TMA = 0x73,
	HEADER_STOP = 0x83,
	HEADER_PWRX = 0xa2,
	HEADER_LONG_TNT = 0xa3,
	HEADER_MWAIT = 0xc2,
	HEADER_MNT = 0xc3,
	HEADER_VMCS = 0xc8,
	HEADER_OVF = 0xf3,
	HEADER_WITH_FUP = 0x80, /* for PTW, BEP and EXSTOP */
};

void put_extended(byte_array *bytes, u8 header, u64 payload, int size);
void put_psb(byte_array *bytes);
/* @form is the header's top three bits. */
void put_ip(byte_array *bytes, enum ip_header header, int form, u64 ip);
/* The newest outcome is bit 0. More than 6 make a long packet. */
void put_tnt(byte_array *bytes, u64 outcomes, int count);
void put_mode_exec(byte_array *bytes, int bits, bool interrupts);
void put_mode_tsx(byte_array *bytes, bool in_transaction, bool aborted);
void put_tsc(byte_array *bytes, u64 tsc);
void put_tma(byte_array *bytes, u16 crystal, u16 fast_counter);
void put_mtc(byte_array *bytes, u8 crystal);
void put_cyc(byte_array *bytes, u64 cycles);

#endif
