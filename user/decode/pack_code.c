// SPDX-License-Identifier: MIT
/* Finds out which code a recording needs, by decoding it, and embeds that. */
#include <inttypes.h>

#include "decode/pack.h"
#include "image/embed.h"
#include "image/kernel.h"

static void mark(struct location at)
{
	struct image *image = place_image_of(at).image;

	if (image)
		image->entered = true;
}

static int mark_edges(struct sink *sink __maybe_unused, const struct totals *totals,
		      struct error *err __maybe_unused)
{
	for (u32 i = 0; i < totals->nr_edges; i++) {
		mark(totals->edges[i].from);
		mark(totals->edges[i].to);
	}
	return 0;
}

static void mark_sample(const struct recording *recording, const struct sideband *entry)
{
	const struct task *task = recording_task(recording, entry->tid, entry->tsc);
	const struct view *view = recording_task_view(recording, task, entry->tsc, NULL);
	struct sample sample;

	sample_parse(entry->event, entry->record, &sample);
	mark(view_locate(view, sample.ip));
	for (size_t at = 0; at < sample.callchain.size; at += sizeof(u64))
		if (load64(sample.callchain.data + at) < (u64)PERF_CONTEXT_MAX)
			mark(view_locate(view, load64(sample.callchain.data + at)));
}

static int mark_entered(struct recording *recording, const struct decode_options *options,
			struct error *err)
{
	struct sink sink = { .wants.counts = true, .finish = mark_edges };
	struct images *images = recording->images;
	struct totals totals = {};
	int ret;

	for (size_t i = 0; i < recording->sideband.nr; i++)
		if (recording->sideband.at[i].record->type == PERF_RECORD_SAMPLE)
			mark_sample(recording, &recording->sideband.at[i]);
	ret = decode_run(recording, options, &sink, &totals, err);
	totals_free(&totals);

	/* Code that was looked for counts too. With no branches traced, anything may have run. */
	for (size_t i = 0; i < images->all.nr; i++) {
		struct image *image = images->all.at[i];

		if (image->type == IMAGE_FILE)
			image->entered |= image->files->opening.done ||
					  !(recording->config.ctl & PT_CONFIG_BRANCH);
	}
	return MIN(ret, 0);
}

static bool is_embedded(const struct images *images, const struct embed_origin *origin)
{
	return embedded_find(&images->embedded, origin->kind, origin->path, &origin->id,
			     origin->inode);
}

static int embed_image(struct buffer *out, struct image *image, bool *incomplete, struct error *err)
{
	const struct binary *code = image_open(image), *names = &image->files->names;
	struct embed_origin origin = {
		.kind = EMBEDDED_FILE, .path = image->path, .id = image->id, .inode = image->inode
	};
	int ret = 0;

	if (!code->bytes.data && image->type == IMAGE_FILE) {
		notice(image->images->notices, "not packed: %s",
		       image->files->problem ?: image->path);
		*incomplete = true;
	}
	if (code->bytes.size && !is_embedded(image->images, &origin))
		ret = embed_binary(out, &origin, code, err);
	if (image->type != IMAGE_FILE)
		return ret;
	image_symbols(image);
	origin.kind = EMBEDDED_SYMBOLS;
	if (!ret && names->elf && !is_embedded(image->images, &origin))
		ret = embed_binary(out, &origin, names, err);
	return ret;
}

static int embed_kernel(struct buffer *out, struct kernel *kernel, bool *incomplete,
			struct error *err)
{
	struct embed_origin origin = { .kind = EMBEDDED_KALLSYMS };
	struct buffer names = {};
	int ret = 0;

	kernel_search(kernel);
	if (!kernel->embedded_names.nr)
		kernel_list_symbols(kernel, &names);
	if (names.failed)
		ret = no_memory(err);
	else if (names.nr)
		ret = embed_bytes(out, &origin, (struct bytes){ names.at, names.nr }, err);
	buffer_free(&names);
	if (ret || kernel->embedded_pieces.nr)
		return ret;

	origin.kind = EMBEDDED_MODULES;
	if (kernel->modules.nr)
		ret = embed_bytes(out, &origin,
				  (struct bytes){ kernel->modules.at, kernel->modules.nr }, err);
	origin.kind = EMBEDDED_KERNEL_TEXT;
	for (size_t i = 0; !ret && incomplete && i < kernel->pieces.nr; i++) {
		const struct kernel_piece *piece = &kernel->pieces.at[i];

		origin.address = piece->address;
		if (kernel_piece_data(piece))
			ret = embed_bytes(out, &origin,
					  (struct bytes){ kernel_piece_data(piece), piece->size },
					  err);
	}
	if (incomplete && !kernel->pieces.nr) {
		notice(kernel->images->notices,
		       "not packed: the kernel's code; give --kallsyms with a kcore beside it");
		*incomplete = true;
	}
	return ret;
}

static int embed_entered(struct recording *recording, struct buffer *out, bool *incomplete,
			 struct error *err)
{
	struct images *images = recording->images;
	int ret = 0;

	for (size_t i = 0; !ret && i < images->all.nr; i++) {
		struct image *image = images->all.at[i];

		if (image->entered && image->files &&
		    (image->type == IMAGE_FILE || image->type == IMAGE_ANONYMOUS ||
		     image->type == IMAGE_JIT))
			ret = embed_image(out, image, incomplete, err);
	}
	/* Samples in the kernel need only its names. */
	if (!ret && (recording->kernel_traced || images->kernel->image->entered))
		ret = embed_kernel(out, images->kernel,
				   recording->kernel_traced ? incomplete : NULL, err);
	return ret;
}

int pack_code(struct recording *recording, const struct decode_options *options,
	      struct buffer *section, bool *incomplete, struct error *err)
{
	const struct embedded_store *store = &recording->images->embedded;
	int ret = mark_entered(recording, options, err);

	embed_in_section(section, (struct bytes){});
	for (size_t i = 0; i < store->entries.nr; i++)
		embed_in_section(section, store->entries.at[i]->whole);
	return ret ?: embed_entered(recording, section, incomplete, err);
}
