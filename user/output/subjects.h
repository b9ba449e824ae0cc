/* SPDX-License-Identifier: MIT */
/* The files that a profile can be about: those in which selected code ran. */
#ifndef PTCAP_OUTPUT_SUBJECTS_H
#define PTCAP_OUTPUT_SUBJECTS_H

#include "output/census.h"

struct subject {
	struct place place; /* somewhere in it */
	u64 instructions;
};

typedef ARRAY(struct subject) subject_list;

/* Most instructions first. Fails if there is none; free(subjects.at) even then. */
int subjects_find(const struct census *census, subject_list *subjects);

/* Not a library, nor the kernel. */
bool subject_is_program(const struct subject *subject);

/* For a profile of one file: the one that was selected, or else the program that ran most. */
int subject_choose(const struct census *census, const struct image **image);

#endif
