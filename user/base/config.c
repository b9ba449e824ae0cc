// SPDX-License-Identifier: MIT
#include "base/config.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <strings.h>

#include "base/size.h"

#define DEFAULT_LOG_SIZE 16384
#define DEFAULT_MAX_LOOPS 100000
#define DEFAULT_SAMPLES_CONTEXT (10 * NSEC_PER_USEC)
#define SCRIPTS "scripts."
#define MAX_LOG_SIZE GIB
#define MAX_LINE (16 * 1024)

/* As in perf, 0 asks for the default. */
static int parse_limit(const char *text, u64 max, u64 standard, u64 *value, struct error *err)
{
	int ret = strncasecmp(text, "0x", 2) ? parse_size(text, 1, value, err) :
					       parse_count(text, UINT64_MAX, value, err);

	if (ret)
		return failure(err, EINVAL, "'%s' is not a number such as 20000 or 30K", text);
	if (*value > max)
		return failure(err, ERANGE, "'%s' is over the limit of %llu", text,
			       (unsigned long long)max);
	*value = *value ?: standard;
	return 0;
}

static int set_log_size(struct config *config, const char *text, struct error *err)
{
	return parse_limit(text, MAX_LOG_SIZE, DEFAULT_LOG_SIZE, &config->log_size, err);
}

static int set_max_loops(struct config *config, const char *text, struct error *err)
{
	u64 loops = 0;
	int ret = parse_limit(text, INT32_MAX, DEFAULT_MAX_LOOPS, &loops, err);

	config->max_loops = loops;
	return ret;
}

static int set_mispred_all(struct config *config, const char *text, struct error *err)
{
	static const char *const words[] = {
		"false", "true", "no", "yes", "off", "on", "0", "1", ""
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			config->mispred_all = i % 2;
			return 0;
		}
	}
	return failure(err, EINVAL, "'%s' is neither true nor false", text);
}

static int set_buildid_dir(struct config *config, const char *text, struct error *err)
{
	const char *home = strncmp(text, "~/", 2) ? NULL : getenv("HOME");

	if (snprintf(config->buildid_dir, PATH_MAX, "%s%s", home ?: "", text + !!home) >= PATH_MAX)
		return failure(err, ENAMETOOLONG, "the path is too long");
	return 0;
}

static int set_text(char *to, size_t room, const char *text, struct error *err)
{
	if ((size_t)snprintf(to, room, "%s", text) >= room)
		return failure(err, E2BIG, "it is over the limit of %zu bytes", room - 1);
	return 0;
}

static int set_sort_order(struct config *config, const char *text, struct error *err)
{
	return set_text(config->sort_order, sizeof(config->sort_order), text, err);
}

static int set_samples_context(struct config *config, const char *text, struct error *err)
{
	return parse_duration(text, 1, &config->samples_context, err);
}

/* A later one replaces an earlier of the same name. */
static int set_script(struct config *config, const char *name, const char *text, struct error *err)
{
	struct config_script *script = config->scripts;

	while (script < config->scripts + config->nr_scripts && strcmp(script->name, name) != 0)
		script++;
	if (script == config->scripts + CONFIG_MAX_SCRIPTS)
		return failure(err, E2BIG, "there are more than %d scripts", CONFIG_MAX_SCRIPTS);
	config->nr_scripts += script == config->scripts + config->nr_scripts;
	snprintf(script->name, sizeof(script->name), "%s", name);
	return set_text(script->command, sizeof(script->command), text, err);
}

static const struct key {
	const char *name;
	int (*set)(struct config *config, const char *text, struct error *err);
	const char *alone; /* its value when none is given */
} keys[] = {
	{ "itrace.debug-log-buffer-size", set_log_size, "" },
	{ "intel-pt.max-loops", set_max_loops, "" },
	{ "intel-pt.mispred-all", set_mispred_all, "true" },
	{ "buildid.dir", set_buildid_dir, "" },
	{ "report.sort_order", set_sort_order, "" },
	{ "samples.context", set_samples_context, "" },
	{ SCRIPTS "NAME", NULL, "" },
};

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((u8)text[length - 1]))
		text[--length] = 0;
	while (isspace((u8)*text))
		text++;
	return text;
}

static const struct key *find_key(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strncasecmp(name, keys[i].name, keys[i].set ? MAX_LINE : strlen(SCRIPTS)))
			return &keys[i];
	return NULL;
}

static int set_key(struct config *config, const char *name, const char *text, struct error *err)
{
	const struct key *key = find_key(name);

	return key->set ? key->set(config, text, err) :
			  set_script(config, name + strlen(SCRIPTS), text, err);
}

static int unknown_key(const char *name, struct error *err)
{
	char known[256], *end = known;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), keys[i].name);
	return failure(err, EINVAL, "unknown key '%s'; the keys are %s", name, known);
}

/* Drops the quotes, and a comment outside them. */
static char *unquote(char *text)
{
	bool quoted = false;
	char *to = text;

	for (const char *from = text; *from && (quoted || !strchr("#;", *from)); from++) {
		if (*from == '"')
			quoted = !quoted;
		else
			*to++ = *from;
	}
	*to = 0;
	return trim(text);
}

struct parser {
	struct config *config;
	const char *path;
	FILE *file;
	int line, ret;
	struct error *err;
};

/* Counts lines for messages, and refuses what inih would silently cut. */
static char *next_line(char *line, int room, void *context)
{
	struct parser *parser = context;
	int length = 0, byte = 0;

	parser->line++;
	while (!parser->ret && byte != '\n' && (byte = getc(parser->file)) != EOF) {
		if (!byte || length == room - 1)
			parser->ret = failure(parser->err, EINVAL, "%s:%d: %s", parser->path,
					      parser->line,
					      byte ? "the line is too long" :
						     "not plain text; save the file as UTF-8");
		else
			line[length++] = (char)(byte == '\r' ? '\n' : byte);
		if (byte == '\r' && (byte = getc(parser->file)) != '\n') {
			ungetc(byte, parser->file);
			break;
		}
	}
	line[length] = 0;
	return length && !parser->ret ? line : NULL;
}

static int take_setting(void *context, const char *section, const char *name, const char *value)
{
	char group[64], full[MAX_LINE], text[MAX_LINE];
	struct parser *parser = context;
	const struct key *key;
	struct error cause;

	snprintf(group, sizeof(group), "%s", section);
	snprintf(full, sizeof(full), "%s%s%s", trim(group), *section ? "." : "", name);
	name = unquote(full);
	key = find_key(name);
	if (!key)
		return 1;
	snprintf(text, sizeof(text), "%s", value ?: key->alone);
	if (set_key(parser->config, name, unquote(text), &cause))
		parser->ret = failure(parser->err, EINVAL, "%s:%d: %s: %s", parser->path,
				      parser->line, key->name, cause.text);
	return 1;
}

void config_defaults(struct config *config)
{
	*config = (struct config){ .log_size = DEFAULT_LOG_SIZE,
				   .max_loops = DEFAULT_MAX_LOOPS,
				   .samples_context = DEFAULT_SAMPLES_CONTEXT };
}

int config_read(struct config *config, const char *path, struct error *err)
{
	struct parser parser = { config, path, fopen(path, "re"), .err = err };
	int bad_line;

	if (!parser.file)
		return errno == ENOENT || errno == ENOTDIR || errno == EACCES ?
			       0 :
			       failure(err, errno, "cannot read %s: %m", path);

	ini_allow_multiline = false; /* perf indents its keys */
	ini_allow_inline_comments = false;
	ini_allow_no_value = true;
	ini_max_line = MAX_LINE;
	bad_line = ini_parse_stream(next_line, &parser, take_setting, &parser);
	if (!parser.ret && ferror(parser.file))
		parser.ret = failure(err, errno, "cannot read %s: %m", path);
	if (!parser.ret && bad_line)
		parser.ret = failure(err, EINVAL, "%s:%d: expected [SECTION] or KEY = VALUE", path,
				     bad_line);
	fclose(parser.file);
	return parser.ret;
}

int config_load(struct config *config, struct error *err)
{
	const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
	char path[PATH_MAX];
	int ret;

	config_defaults(config);
	if (only)
		return config_read(config, only, err);
	ret = config_read(config, "/etc/perfconfig", err);
	if (ret || !home)
		return ret;
	snprintf(path, sizeof(path), "%s/.perfconfig", home);
	return config_read(config, path, err);
}

int config_set(struct config *config, const char *assignment, struct error *err)
{
	char text[MAX_LINE], *value = text, *name;
	const struct key *key;
	struct error cause;

	snprintf(text, sizeof(text), "%s", assignment);
	name = trim(strsep(&value, "="));
	key = find_key(name);
	if (!key)
		return unknown_key(name, err);
	if (set_key(config, name, value ? trim(value) : key->alone, &cause))
		return failure(err, EINVAL, "%s: %s", key->name, cause.text);
	return 0;
}
