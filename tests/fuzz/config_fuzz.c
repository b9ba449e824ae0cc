// SPDX-License-Identifier: MIT
/* perf's config files, and --config. */
#include "base/config.h"

#include <stdlib.h>

#include "fuzz/memory_file.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct memory_file file = memory_file(data, size, false);
	char *text = strndup((const char *)data, size);
	struct config config;
	struct error err;

	config_defaults(&config);
	if (config_read(&config, file.path, &err))
		assert(strstr(err.text, file.path));
	else
		assert(config.log_size && config.max_loops &&
		       strlen(config.buildid_dir) < PATH_MAX);
	config_defaults(&config);
	if (!config_set(&config, text, &err))
		assert(config.log_size && config.max_loops);
	free(text);
	close(file.fd);
	return 0;
}
