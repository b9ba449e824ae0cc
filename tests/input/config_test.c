// SPDX-License-Identifier: MIT
#include "base/config.h"

#include <sys/mman.h>
#include <unistd.h>

#include "input/checks.h"

#define TEXT(literal) ((struct bytes){ (const u8 *)(literal), sizeof(literal) - 1 })

static int read_text(struct config *config, struct bytes text, struct error *err)
{
	int fd = memfd_create("config", 0), ret;
	char path[32];

	assert_int_equal(write(fd, text.data, text.size), text.size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	config_defaults(config);
	ret = config_read(config, path, err);
	close(fd);
	return ret;
}

static void files_as_people_save_them(void **state __maybe_unused)
{
	const struct bytes spellings[] = {
		TEXT("[itrace]\n\tdebug-log-buffer-size = 30720\n[intel-pt]\n\tmax-loops = 2048\n"
		     "\tmispred-all = true\n[buildid]\n\tdir = /a b\n"),
		TEXT("\xef\xbb\xbf[ITrace]\r\n  Debug-Log-Buffer-Size=30K  \r\n\r\n[ intel-pt ] # ours\r\n"
		     "  max-loops = 2k ; more\r\n  mispred-all\r\n[buildid]\r\ndir = \"/a b\"#there"),
		TEXT("# perf\r[colors]\r\ttop = red, default\r[tui \"x\"]\r\treport\r[intel-pt]\r"
		     "\tmax-loops = 7\r\tcache-divisor = 32\r\tmax-loops = 0x800\r\tmispred-all = On\r"
		     "[itrace]\rdebug-log-buffer-size = 30 KiB\r[buildid]\rdir=/a b\r"),
	};
	struct config config;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_int_equal(read_text(&config, spellings[i], &err), 0);
		assert_int_equal(config.log_size, 30720);
		assert_int_equal(config.max_loops, 2048);
		assert_true(config.mispred_all);
		assert_string_equal(config.buildid_dir, "/a b");
	}
}

static void faults_name_the_file_line_and_key(void **state __maybe_unused)
{
	const struct {
		struct bytes text;
		const char *message;
	} cases[] = {
		{ TEXT("\r\n[intel-pt]\r\nmax-loops = -5\r\n"), ":3: intel-pt.max-loops: '-5'" },
		{ TEXT("[intel-pt]\nmax-loops\n"), ":2: intel-pt.max-loops: ''" },
		{ TEXT("[intel-pt]\nmispred-all = maybe\n"), ":2: intel-pt.mispred-all: 'maybe'" },
		{ TEXT("[itrace]\ndebug-log-buffer-size = 2T\n"),
		  ":2: itrace.debug-log-buffer-size: '2T' is over" },
		{ TEXT("\n[itrace\n"), ":2: expected [SECTION]" },
		{ TEXT("\xff\xfe[\0i\0"), ":1: not plain text" },
	};
	struct config config;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(read_text(&config, cases[i].text, &err), -EINVAL);
		assert_says(err.text, "/proc/self/fd/");
		assert_says(err.text, cases[i].message);
	}
}

static void settings_from_the_command_line(void **state __maybe_unused)
{
	struct config config;
	struct error err;

	setenv("PERF_CONFIG", "/none", 1);
	assert_int_equal(config_load(&config, &err), 0);
	assert_true(config.log_size == 16384 && config.max_loops == 100000 && !config.mispred_all);
	assert_int_equal(config_set(&config, "Intel-PT.max-loops = 1k", &err), 0);
	assert_int_equal(config.max_loops, 1024);
	assert_int_equal(config_set(&config, "intel-pt.max-loops=0", &err), 0);
	assert_int_equal(config.max_loops, 100000);
	assert_int_equal(config_set(&config, "intel-pt.max-loop=1", &err), -EINVAL);
	assert_says(err.text, "unknown key 'intel-pt.max-loop'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_as_people_save_them),
		cmocka_unit_test(faults_name_the_file_line_and_key),
		cmocka_unit_test(settings_from_the_command_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
