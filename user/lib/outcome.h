/* SPDX-License-Identifier: MIT */
#ifndef PTCAP_LIB_OUTCOME_H
#define PTCAP_LIB_OUTCOME_H

#include <ptcap/ptcap.h>
#include <stdio.h>

#include "base/error.h"

/* Returns @ret, and gives the library's caller the reason if that is a failure. */
static inline int outcome(int ret, const struct error *err, struct ptcap_error *error)
{
	if (ret < 0 && error)
		snprintf(error->text, sizeof(error->text), "%s", err->text);
	return ret;
}

#endif
