/* SPDX-License-Identifier: MIT */
#ifndef PTCAP_IMAGE_OPTIONS_H
#define PTCAP_IMAGE_OPTIONS_H

#include "base/types.h"

/* Where to look for code and symbols. All may be NULL. */
struct image_options {
	const char *symfs;
	const char *kallsyms;
	const char *vmlinux;
	const char *buildid_dir; /* NULL: ~/.debug */
	bool no_demangle;
};

#endif
