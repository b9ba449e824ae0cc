/* SPDX-License-Identifier: MIT */
/* Library code returns a negative errno and says why in one line; only the commands print it. */
#ifndef PTCAP_BASE_ERROR_H
#define PTCAP_BASE_ERROR_H

#include <errno.h>

#include "base/types.h"

struct error {
	char text[1024];
};

void error_set(struct error *err, const char *format, ...) __printf(2, 3);

/* Describes the failure and gives -@code, which is read first so that it may be errno. */
#define failure(err, code, ...)              \
	({                                   \
		int code_ = (code);          \
		error_set(err, __VA_ARGS__); \
		code_ > 0 ? -code_ : -EIO;   \
	})

#define no_memory(err) failure(err, ENOMEM, "out of memory")

#endif
