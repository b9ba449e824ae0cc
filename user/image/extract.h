/* SPDX-License-Identifier: MIT */
/* Writes embedded code out as the files that perf looks for under --symfs and --kallsyms. */
#ifndef PTCAP_IMAGE_EXTRACT_H
#define PTCAP_IMAGE_EXTRACT_H

#include "image/image.h"

struct extracted {
	u64 files;
	bool kernel;
};

/*
 * Makes @dir if need be. Nothing is written outside it, and no file in it is replaced. Entries that
 * cannot be written get a notice, and the call fails once the rest are done.
 */
int extract(struct images *images, const char *dir, struct extracted *done, struct error *err);

#endif
