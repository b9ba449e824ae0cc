/* SPDX-License-Identifier: MIT */
/* The settings that we share with perf, from its files and from the command line. */
#ifndef PTCAP_BASE_CONFIG_H
#define PTCAP_BASE_CONFIG_H

#include <limits.h>

#include "base/error.h"

#define CONFIG_MAX_SCRIPTS 64

struct config_script {
	char name[64], command[1024];
};

struct config {
	u64 log_size;					  /* itrace.debug-log-buffer-size */
	u32 max_loops;					  /* intel-pt.max-loops */
	bool mispred_all;				  /* intel-pt.mispred-all */
	char buildid_dir[PATH_MAX];			  /* buildid.dir; empty for the default */
	char sort_order[256];				  /* report.sort_order; likewise */
	u64 samples_context;				  /* samples.context, in nanoseconds */
	struct config_script scripts[CONFIG_MAX_SCRIPTS]; /* scripts.NAME */
	size_t nr_scripts;
};

void config_defaults(struct config *config);

/* The defaults, then $PERF_CONFIG or else /etc/perfconfig and ~/.perfconfig. */
int config_load(struct config *config, struct error *err);

/* One file, which may be missing. Other tools' keys are ignored. */
int config_read(struct config *config, const char *path, struct error *err);

/* "KEY=VALUE", from --config. An unknown key is an error. */
int config_set(struct config *config, const char *assignment, struct error *err);

#endif
