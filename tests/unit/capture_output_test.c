// SPDX-License-Identifier: MIT
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/output.h"

static void rotate(struct rotation *rotation, bool whole)
{
	struct output output;
	struct error err;

	assert_int_equal(output_open(&output, "trace", &err), 0);
	assert_int_equal(output_publish_rotated(&output, rotation, whole, &err), 0);
	assert_int_equal(output_close(&output, true, &err), 0);
}

static void an_unfinished_file_displaces_none(void **state __maybe_unused)
{
	struct rotation rotation = { .max_files = 1 };
	char directory[] = "/tmp/ptcap-XXXXXX";
	glob_t files;

	assert_non_null(mkdtemp(directory));
	assert_int_equal(chdir(directory), 0);
	rotate(&rotation, true);
	rotate(&rotation, true);
	rotate(&rotation, false);
	assert_int_equal(glob("*", 0, NULL, &files), 0);
	assert_int_equal(files.gl_pathc, 2);
	assert_string_equal(files.gl_pathv[0], rotation.paths.at[0]);
	for (size_t i = 0; i < files.gl_pathc; i++)
		unlink(files.gl_pathv[i]);
	rmdir(directory);
	globfree(&files);
	rotation_free(&rotation);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(an_unfinished_file_displaces_none) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
