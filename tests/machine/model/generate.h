/* SPDX-License-Identifier: GPL-2.0-only */
/* Part of QEMU's x86 translator: emits calls to the model, after an instruction's last fault. */

static void gen_pt_retire(DisasContext *s)
{
	size_t counter = offsetof(CPUX86State, pt_retired) + (CPL(s) ? sizeof(uint64_t) : 0);
	TCGv_i64 count;

	if (!pt_counts_instructions())
		return;
	count = tcg_temp_new_i64();
	tcg_gen_ld_i64(count, cpu_env, counter);
	tcg_gen_addi_i64(count, count, 1);
	tcg_gen_st_i64(count, cpu_env, counter);
	tcg_temp_free_i64(count);
}

/* Branches and string loops have left the block by now, and were counted on their way out. */
static void gen_pt_instruction_done(DisasContext *s)
{
	if (s->base.is_jmp != DISAS_NORETURN && s->base.is_jmp != DISAS_JUMP && !s->pt_from)
		gen_pt_retire(s);
}

static void gen_pt_near(DisasContext *s, enum pt_branch kind, TCGv to)
{
	gen_pt_retire(s);
	if (s->flags & HF_PT_MASK)
		gen_helper_pt_near(cpu_env, tcg_constant_i32(kind), eip_cur_tl(s),
				   cur_insn_len_i32(s), to);
}

static void gen_pt_direct(DisasContext *s, enum pt_branch kind, int displacement)
{
	TCGv to = tcg_temp_new();

	tcg_gen_addi_tl(to, eip_next_tl(s), displacement);
	if (!CODE64(s))
		tcg_gen_ext32u_tl(to, to);
	gen_pt_near(s, kind, to);
	tcg_temp_free(to);
}

/* A far transfer's target is known only after QEMU's own helper, so its hook comes in two halves.
 */
static void gen_pt_far(DisasContext *s)
{
	s->pt_from = tcg_temp_local_new();
	tcg_gen_mov_tl(s->pt_from, eip_cur_tl(s));
}

static void gen_pt_far_done(DisasContext *s)
{
	if (!s->pt_from)
		return;
	gen_pt_retire(s);
	gen_helper_pt_far(cpu_env, s->pt_from);
	s->pt_from = NULL;
}

static void gen_pt_write_cr(DisasContext *s, int number)
{
	if (number == 3)
		gen_helper_pt_write_cr3(cpu_env, eip_next_tl(s));
}

/* PTWRITE is F3 0F AE /4. */
static bool is_ptwrite(DisasContext *s, int modrm)
{
	return pt_has_ptwrite() && (modrm >> 3 & 7) == 4 &&
	       (s->prefix & (PREFIX_REPZ | PREFIX_DATA | PREFIX_LOCK)) == PREFIX_REPZ;
}

static void gen_pt_write(DisasContext *s, MemOp size, TCGv value)
{
	if (s->flags & HF_PT_MASK)
		gen_helper_pt_write(cpu_env, eip_cur_tl(s), value, tcg_constant_i32(1 << size));
}
