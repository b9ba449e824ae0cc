/* SPDX-License-Identifier: MIT */
/* Divides a recording's chunks into shards of about equal size. */
#ifndef PTCAP_DECODE_SHARD_H
#define PTCAP_DECODE_SHARD_H

#include "decode/supply.h"

/* Limits @supply to the shard that its options name. The whole input must have been read. */
int shard_plan(struct supply *supply);

#endif
