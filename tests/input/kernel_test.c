// SPDX-License-Identifier: MIT
/* Kernel code that changes while it is traced. */
#include "input/checks.h"

#define MODULE 0xffffffffc0000000
#define SPAN 128
#define STEPS 40

static void embed_text(struct sketch *sketch, u64 address, u64 time, const char *text,
		       const char *names)
{
	struct embed_origin origin = { .kind = EMBEDDED_KERNEL_TEXT,
				       .address = address,
				       .time = time };

	sketch_embed(sketch, origin, text, strlen(text));
	origin.kind = EMBEDDED_KALLSYMS;
	if (names)
		sketch_embed(sketch, origin, names, strlen(names));
}

/* The copy is made at a random moment among the pokes, which overlap in every way. */
static void pokes_give_the_text_of_each_moment(void **state __maybe_unused)
{
	const struct embed_origin origin = { .kind = EMBEDDED_KERNEL_TEXT,
					     .address = SKETCH_KERNEL };

	for (u32 seed = 0; seed < 50; seed++) {
		struct sketch *sketch = sketch_start((struct sketch_options){ .kernel = true });
		struct random random = random_seeded(seed);
		u8 model[STEPS][SPAN], code[SPAN];

		fill_randomly(&random, model[0], SPAN);
		for (int step = 1; step < STEPS; step++) {
			u32 size = 1 + random_below(&random, 8),
			    at = random_below(&random, SPAN - size);

			memcpy(model[step], model[step - 1], SPAN);
			fill_randomly(&random, model[step] + at, size);
			sketch->now.time = step;
			sketch_poke(sketch, SKETCH_KERNEL + at,
				    (struct bytes){ model[step - 1] + at, size },
				    (struct bytes){ model[step] + at, size });
		}
		sketch_embed(sketch, origin, model[random_below(&random, STEPS)], SPAN);
		sketch_open(sketch, DEFAULTS);
		for (int step = 0; step < STEPS; step++) {
			assert_int_equal(space_read(&sketch_view(sketch, 100, step)->space,
						    SKETCH_KERNEL, code, SPAN),
					 SPAN);
			assert_memory_equal(code, model[step], SPAN);
		}
		/* What is never patched stays in one region, so work on it is kept. */
		assert_true(location_equal(
			view_locate(sketch_view(sketch, 100, 0), SKETCH_KERNEL + SPAN),
			view_locate(sketch_view(sketch, 100, STEPS), SKETCH_KERNEL + SPAN)));
		sketch_free(sketch);
	}
}

static void a_module_replaces_another(void **state __maybe_unused)
{
	struct sketch *sketch = sketch_start((struct sketch_options){ .kernel = true });

	embed_text(sketch, SKETCH_KERNEL, 0, "kernel",
		   "ffffffff81000000 T _text\nffffffff81000002 T __switch_to\n");
	embed_text(sketch, MODULE, 100, "old", "ffffffffc0000000 t old_work\t[old]\n");
	embed_text(sketch, MODULE, 200, "new", "ffffffffc0000000 t new_work\t[new]\n");
	assert_int_equal(sketch_open(sketch, DEFAULTS)->switch_address, SKETCH_KERNEL + 2);
	assert_string_equal(name_at(sketch_view(sketch, 100, 0), SKETCH_KERNEL + 3), "__switch_to");
	/* A module runs before the recorder hears of it. */
	assert_int_equal(byte_at(sketch_view(sketch, 100, 50), MODULE), 'o');
	assert_string_equal(name_at(sketch_view(sketch, 100, 199), MODULE), "old_work");
	assert_int_equal(byte_at(sketch_view(sketch, 100, 200), MODULE), 'n');
	assert_string_equal(name_at(sketch_view(sketch, 100, 200), MODULE), "new_work");
	assert_string_equal(dso_at(sketch_view(sketch, 100, 200), MODULE), "[kernel.kallsyms]");
	assert_string_equal(dso_at(sketch_view(sketch, 100, 200), MODULE + 0x100000), "none");
	sketch_free(sketch);
}

static void a_bpf_program_never_gets_anothers_code(void **state __maybe_unused)
{
	struct sketch *sketch = sketch_start((struct sketch_options){ .kernel = true });

	embed_text(sketch, MODULE, 0, "filler", NULL);
	sketch->now.time = 10;
	sketch_ksymbol(sketch, MODULE, 4, "bpf_prog_missed", true);
	sketch->now.time = 20;
	sketch_ksymbol(sketch, MODULE, 4, "bpf_prog_missed", false);
	sketch->now.time = 30;
	sketch_ksymbol(sketch, MODULE, 4, "bpf_prog_copied", true);
	embed_text(sketch, MODULE, 31, "code", NULL);
	sketch_open(sketch, DEFAULTS);
	assert_int_equal(byte_at(sketch_view(sketch, 100, 15), MODULE), NO_CODE);
	assert_says(view_explain(sketch_view(sketch, 100, 15), MODULE).text, "BPF program");
	assert_int_equal(byte_at(sketch_view(sketch, 100, 30), MODULE), 'c');
	assert_int_equal(byte_at(sketch_view(sketch, 100, 40), MODULE + 4), 'e');
	assert_string_equal(name_at(sketch_view(sketch, 100, 40), MODULE + 3), "bpf_prog_copied");
	assert_string_equal(dso_at(sketch_view(sketch, 100, 40), MODULE + 3), "bpf_prog_copied");
	sketch_free(sketch);
}

static void a_trampoline_has_its_code_from_a_poke(void **state __maybe_unused)
{
	struct sketch *sketch = sketch_start((struct sketch_options){ .kernel = true });

	sketch_kernel_mmap(sketch, MODULE + 0x1000, 0x1000, "/lib/modules/none/snd-pcm.ko.xz");
	sketch->now.time = 10;
	sketch_ksymbol(sketch, MODULE, 4, "ftrace_trampoline", true);
	sketch->now.time = 20;
	sketch_poke(sketch, MODULE, (struct bytes){}, (struct bytes){ (const u8 *)"jump", 4 });
	sketch_open(sketch, DEFAULTS);
	assert_int_equal(byte_at(sketch_view(sketch, 100, 19), MODULE), NO_CODE);
	assert_int_equal(byte_at(sketch_view(sketch, 100, 20), MODULE + 3), 'p');
	assert_string_equal(name_at(sketch_view(sketch, 100, 20), MODULE + 3), "ftrace_trampoline");
	assert_string_equal(dso_at(sketch_view(sketch, 100, 20), MODULE + 0x1000), "[snd_pcm]");
	assert_says(view_explain(sketch_view(sketch, 100, 20), MODULE + 0x1000).text,
		    "[snd_pcm] is not in the recording");
	sketch_free(sketch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pokes_give_the_text_of_each_moment),
		cmocka_unit_test(a_module_replaces_another),
		cmocka_unit_test(a_bpf_program_never_gets_anothers_code),
		cmocka_unit_test(a_trampoline_has_its_code_from_a_poke),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
