# SPDX-License-Identifier: MIT
# Assembler macros that write PT packets to a section of their own, so that a test vector can
# show its code and its packets together.

.macro bytes list:vararg
	.pushsection .trace, ""
	.byte \list
	.popsection
.endm

.macro number value, size
	.set .Lshift, 0
	.rept \size
	bytes ((\value) >> .Lshift) & 0xff
	.set .Lshift, .Lshift + 8
	.endr
.endm

# The form is the header's top three bits. Code starts at 0x401000.
.macro with_ip header, ip, form
	.ifb \ip
	bytes \header
	.else
	bytes \header | \form << 5
	.pushsection .trace, ""
	.if \form == 1
	.short \ip - .Lorigin + 0x1000
	.else
	.long \ip
	.fill (\form - 1) / 2, 2, 0
	.endif
	.popsection
	.endif
.endm

.macro tip ip, form=3; with_ip 0x0d, \ip, \form; .endm
.macro pge ip, form=3; with_ip 0x11, \ip, \form; .endm
.macro pgd ip, form=3; with_ip 0x01, \ip, \form; .endm
.macro fup ip, form=3; with_ip 0x1d, \ip, \form; .endm

# Outcomes are letters, T or N, the oldest first.
.macro outcomes letters
	.set .Lbits, 1
	.irpc letter, \letters
	.set .Lbits, .Lbits << 1
	.ifc \letter, T
	.set .Lbits, .Lbits | 1
	.endif
	.endr
.endm

.macro tnt letters; outcomes \letters; bytes .Lbits << 1; .endm
.macro long_tnt letters; outcomes \letters; bytes 2, 0xa3; number .Lbits, 6; .endm

.macro pad count=1; .rept \count; bytes 0; .endr; .endm
.macro psb; .rept 8; bytes 2, 0x82; .endr; .endm
.macro psbend; bytes 2, 0x23; .endm
.macro ovf; bytes 2, 0xf3; .endm
.macro stop; bytes 2, 0x83; .endm
.macro mode size=64, interrupts=0
	bytes 0x99, (\size >> 6) | (\size >> 4 & 2) | \interrupts << 2
.endm
.macro tsx inside=0, aborted=0; bytes 0x99, 0x20 | \inside | \aborted << 1; .endm
.macro pip cr3, guest=0; bytes 2, 0x43; number \cr3 >> 4 | \guest, 6; .endm
.macro vmcs address; bytes 2, 0xc8; number \address >> 12, 5; .endm
.macro mnt value; bytes 2, 0xc3, 0x88; number \value, 8; .endm

.macro tsc value; bytes 0x19; number \value, 7; .endm
.macro tma crystal, fast=0; bytes 2, 0x73; number \crystal | \fast << 24, 5; .endm
.macro mtc value; bytes 0x59, \value; .endm
.macro cbr ratio; bytes 2, 0x03, \ratio, 0; .endm
.macro cyc count
	.if \count < 32
	bytes \count << 3 | 3
	.else
	bytes (\count << 3 & 0xff) | 7, \count >> 5 << 1
	.endif
.endm

# With fup=1, a FUP must follow.
.macro ptw value, size=4, fup=0; bytes 2, 0x12 | (\size & 8) << 2 | \fup << 7; number \value, \size; .endm
.macro pt_mwait hints, extensions; bytes 2, 0xc2; number \hints | \extensions << 32, 8; .endm
.macro pwre value; bytes 2, 0x22; number \value, 2; .endm
.macro exstop fup=0; bytes 2, 0x62 | \fup << 7; .endm
.macro pwrx value; bytes 2, 0xa2; number \value, 5; .endm
.macro bbp type, size=8; bytes 2, 0x63, \type | (\size & 4) << 5; .endm
.macro bip id, value, size=8; bytes \id << 3 | 4; number \value, \size; .endm
.macro bep fup=0; bytes 2, 0x33 | \fup << 7; .endm
.macro cfe type, vector=0, fup=0; bytes 2, 0x13, \type | \fup << 7, \vector; .endm
.macro evd type, value; bytes 2, 0x53, \type; number \value, 8; .endm

# The usual ways for a trace to begin: with tracing off, and with it on.
.macro begin ip, size=64; psb; psbend; mode \size; pge \ip; .endm
.macro status ip, size=64; psb; mode \size; fup \ip; psbend; .endm

.text
.set .Lorigin, .
