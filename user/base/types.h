/* SPDX-License-Identifier: MIT */
/* Short integer names and the few macros that every layer uses. */
#ifndef PTCAP_BASE_TYPES_H
#define PTCAP_BASE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define __printf(string, first) __attribute__((format(printf, string, first)))
#define __maybe_unused __attribute__((unused))

/* Multipliers that spread a value over the high bits. */
#define HASH_ODD 0x9e3779b97f4a7c15
#define HASH_OTHER_ODD 0xd6e8feb86659fd93

/* Unaligned little-endian loads. */
static inline u16 load16(const void *from)
{
	u16 value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline u32 load32(const void *from)
{
	u32 value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline u64 load64(const void *from)
{
	u64 value;

	memcpy(&value, from, sizeof(value));
	return value;
}

#endif
