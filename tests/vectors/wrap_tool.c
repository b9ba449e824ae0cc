// SPDX-License-Identifier: MIT
/*
 * wrap_tool [-c CONFIG] [-m F,M,S] [-n NUMERATOR] [-f FILTER] [-p] OUTPUT TRACE [ELF ADDRESS]...
 *
 * Makes a perf.data file of bare packets, so that perf can decode them too. See support/wrap.h.
 */
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "support/wrap.h"

int main(int argc, char **argv)
{
	struct wrap_code code[8];
	struct wrap_options options = {
		.numerator = 200, .cpu = "6,255,0", .filter = "", .code = code
	};
	struct buffer trace = {};
	int fd;

	for (int option; (option = getopt(argc, argv, "c:m:n:f:p")) != -1;) {
		if (option == 'c')
			options.config = strtoull(optarg, NULL, 0);
		else if (option == 'n')
			options.numerator = strtoull(optarg, NULL, 0);
		else if (option == 'm')
			options.cpu = optarg;
		else if (option == 'f')
			options.filter = optarg;
		else if (option == 'p')
			options.pebs = true;
		else
			return 2;
	}
	if (argc - optind < 2 || argc - optind > 2 + 2 * (int)ARRAY_SIZE(code))
		errx(2, "wrong number of arguments");
	for (int i = optind + 2; i + 1 < argc; i += 2)
		code[options.nr_code++] =
			(struct wrap_code){ argv[i], strtoull(argv[i + 1], NULL, 16) };
	fd = creat(argv[optind], 0600);
	if (fd < 0 || buffer_read(&trace, AT_FDCWD, argv[optind + 1]))
		errx(1, "cannot open %s or %s", argv[optind], argv[optind + 1]);
	wrap_trace(fd, &options, (struct bytes){ trace.at, trace.nr });
	buffer_free(&trace);
	return 0;
}
