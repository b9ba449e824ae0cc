/* SPDX-License-Identifier: MIT */
/* What the tests of the input have in common. */
#ifndef PTCAP_TESTS_INPUT_CHECKS_H
#define PTCAP_TESTS_INPUT_CHECKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "support/random.h"
#include "support/sketch.h"

#include <cmocka.h>

#define NO_CODE (-1)
#define DEFAULTS ((struct recording_options){})

static inline int byte_at(const struct view *view, u64 address)
{
	u8 byte;

	return space_read(&view->space, address, &byte, 1) ? byte : NO_CODE;
}

static inline const char *name_at(const struct view *view, u64 address)
{
	struct place place = place_of(view_locate(view, address));

	return place_name(&place) ?: "none";
}

static inline const char *dso_at(const struct view *view, u64 address)
{
	return place_image_of(view_locate(view, address)).dso ?: "none";
}

static inline void assert_says(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' lacks '%s'", text, part);
}

static inline void assert_noticed(const struct recording *recording, const char *part)
{
	for (size_t i = 0; i < recording->notices->lines.nr; i++)
		if (strstr(recording->notices->lines.at[i], part))
			return;
	fail_msg("no notice has '%s'", part);
}

static inline void fill_randomly(struct random *random, u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = random_below(random, 256);
}

static inline struct embed_origin file_origin(const char *path)
{
	return (struct embed_origin){ .kind = EMBEDDED_FILE, .path = path };
}

#endif
