// SPDX-License-Identifier: MIT
#include "output/script.h"

#include "decode/error_text.h"
#include "output/record_text.h"
#include "output/script_runs.h"
#include "output/trace_formats.h"

#define DEFAULT_MAX_STACK 127

struct script {
	struct sink sink;
	struct styles styles;
	struct planner *planner;
	struct sources *sources; /* if set, text is made in order, as it is planned */
	FILE *out;
	int threads;
	struct renderer renderers[];
};

void script_defaults(struct script_options *options)
{
	*options = (struct script_options){ .max_stack = DEFAULT_MAX_STACK };
	fields_defaults(&options->fields);
}

void script_options_free(struct script_options *options)
{
	selection_free(&options->selection);
	name_list_free(&options->graph_functions);
	name_list_free(&options->chain_stops);
}

static u32 all_fields(const struct script_options *options)
{
	u32 fields = 0;

	for (int i = 0; i < NR_CLASSES; i++)
		fields |= options->fields.of[i].shown;
	return fields;
}

const char *script_running_option(const struct script_options *options)
{
	const struct itrace *itrace = &options->itrace;
	u32 fields = all_fields(options);
	const struct {
		bool given;
		const char *name;
	} running[] = {
		{ fields & FIELD_CALLINDENT, "a call trace" },
		{ fields & FIELD_IPC, "-F ipc" },
		{ fields & FIELD_SRCCODE, "-F srccode" },
		{ itrace->chains || itrace->add_chains, "--itrace=g" },
		{ itrace->last_branches || itrace->add_last_branches, "--itrace=l" },
		{ itrace->skip, "--itrace=s" },
		{ itrace->cycles, "--itrace=y" },
		{ itrace->instructions && !itrace_every_instruction(itrace), "a sample period" },
		{ options->graph_functions.nr, "--graph-function" },
		{ options->reltime, "--reltime" },
		{ options->deltatime, "--deltatime" },
		{ options->max_events, "--max-events" },
		{ options->switch_on || options->switch_off, "--switch-on or --switch-off" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(running); i++) {
		if (running[i].given)
			return running[i].name;
	}
	return NULL;
}

static int render(struct sink *sink, struct batch *batch, int thread, struct error *err)
{
	struct script *script = container_of(sink, struct script, sink);
	struct plan *plan = batch->state;
	struct printer printer = {
		.styles = &script->styles,
		.text = &plan->text,
		.chains = plan->chains.at,
		.frames = &script->renderers[thread].frames,
		.branches = plan->branches.at,
		.sources = script->sources,
	};

	for (size_t i = 0; i < plan->items.nr; i++) {
		const struct item *item = &plan->items.at[i];

		if (item->type == ITEM_EDGES || item->type == ITEM_CALLS) {
			if (!render_run(&script->renderers[thread], plan, item, batch->edges))
				return no_memory(err);
		} else if (item->type == ITEM_ERROR) {
			error_line(&plan->text, script->styles.recording, item->slice);
		} else if (plan->lines.at[item->first].quoted) {
			if (!render_quoted(&script->renderers[thread], &plan->text,
					   &plan->lines.at[item->first], batch->edges))
				return no_memory(err);
		} else {
			const struct line *line = &plan->lines.at[item->first];

			print_head(&printer, line);
			if (item->type == ITEM_RECORD)
				record_text(&plan->text, item->slice->record->record, line->view);
			else
				print_body(&printer, line);
		}
	}
	return 0;
}

static int prepare(struct sink *sink, struct batch *batch, struct error *err)
{
	struct script *script = container_of(sink, struct script, sink);

	if (!batch->state)
		batch->state = calloc(1, sizeof(struct plan));
	if (!batch->state || !plan_batch(script->planner, batch, batch->state))
		return no_memory(err);
	return script->sources ? render(sink, batch, 0, err) : 0;
}

static int commit(struct sink *sink, struct batch *batch, struct error *err)
{
	struct script *script = container_of(sink, struct script, sink);
	struct plan *plan = batch->state;
	int ret;

	/* The debug log may share the file. */
	if (fflush(script->out))
		return failure(err, errno, "cannot write the output: %m");
	ret = text_write(&plan->text, fileno(script->out), err);
	return !ret && plan->last ? SINK_DONE : ret;
}

static void free_state(void *state)
{
	plan_free(state);
}

static void script_free(struct sink *sink)
{
	struct script *script = container_of(sink, struct script, sink);

	for (int i = 0; i < script->threads; i++)
		renderer_free(&script->renderers[i]);
	sources_free(script->sources);
	planner_free(script->planner);
	trace_formats_free(script->styles.tracepoints);
	styles_free(&script->styles);
	free(script);
}

/* A batch's text should stay in the CPU's cache, yet be worth handing to another thread. */
static u32 batch_edges(const struct script *script)
{
	const struct itrace *itrace = &script->styles.options->itrace;
	const struct style *instruction = &script->styles.made[MADE_INSTRUCTION];
	u32 lines = script->threads > 1 ? 4096 : 1024;

	if (!lists_instructions(&script->styles))
		return itrace->branches ? lines : 16 * lines;
	if (instruction->chain || instruction->last_branches)
		return MAX(lines / (itrace->chain_size + itrace->last_branches_size), 4);
	return lines / 2;
}

static int set_up(struct script *script, struct error *err)
{
	int ret = styles_choose(&script->styles, err);

	if (ret)
		return ret;
	script->styles.tracepoints = trace_formats_new(script->styles.recording);
	if (!script->styles.tracepoints)
		return no_memory(err);
	if (all_fields(script->styles.options) & FIELD_SRCCODE) {
		script->sink.render = NULL;
		script->sources = sources_new();
		if (!script->sources)
			return no_memory(err);
	}
	for (int i = 0; i < script->threads; i++)
		script_fragments_init(&script->renderers[i].fragments, &script->styles,
				      script->threads);
	ret = planner_new(&script->styles, &script->planner, err);
	if (ret)
		return ret;
	script->sink.wants = planner_wants(script->planner);
	script->sink.wants.batch_edges = batch_edges(script);
	return 0;
}

int script_sink_new(const struct script_options *options, const struct recording *recording,
		    int threads, FILE *out, struct sink **sink, struct error *err)
{
	struct script *script = calloc(1, sizeof(*script) + threads * sizeof(struct renderer));
	int ret;

	if (!script)
		return no_memory(err);
	script->sink = (struct sink){
		.prepare = prepare,
		.render = render,
		.commit = commit,
		.free_state = free_state,
		.free = script_free,
	};
	script->styles.options = options;
	script->styles.recording = recording;
	script->out = out;
	script->threads = threads;
	ret = set_up(script, err);
	if (ret)
		script_free(&script->sink);
	else
		*sink = &script->sink;
	return ret;
}
