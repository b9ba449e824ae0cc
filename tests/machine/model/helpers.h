/* SPDX-License-Identifier: GPL-2.0-only */
/* The model's functions that translated code calls. QEMU includes this list several times. */

DEF_HELPER_FLAGS_5(pt_near, TCG_CALL_NO_RWG, void, env, i32, tl, i32, tl)
DEF_HELPER_FLAGS_2(pt_far, TCG_CALL_NO_WG, void, env, tl)
DEF_HELPER_FLAGS_2(pt_write_cr3, TCG_CALL_NO_WG, void, env, tl)
DEF_HELPER_FLAGS_4(pt_write, TCG_CALL_NO_RWG, void, env, tl, tl, i32)
DEF_HELPER_1(pt_rdpmc, void, env)
