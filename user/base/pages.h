/* SPDX-License-Identifier: MIT */
/* Zeroed address space for tables that must not move. Only the pages touched cost memory. */
#ifndef PTCAP_BASE_PAGES_H
#define PTCAP_BASE_PAGES_H

#include "base/types.h"

/* NULL when memory is out. */
void *pages_reserve(size_t size);
void pages_release(void *pages, size_t size);

#endif
