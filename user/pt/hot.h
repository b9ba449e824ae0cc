/* SPDX-License-Identifier: MIT */
#ifndef PTCAP_PT_HOT_H
#define PTCAP_PT_HOT_H

/*
 * Built for CPUs with AVX2 and for those without, and chosen when the program starts. The function
 * must be static, since clang gives one with clones no symbol that other files can call.
 */
#define PT_HOT __attribute__((target_clones("arch=x86-64-v3", "default")))

#endif
