// SPDX-License-Identifier: MIT
/* Code from the running kernel, for a recording that was made since it booted and holds none. */
#include "base/size.h"
#include "image/kernel.h"
#include "image/live_memory.h"

#define MAX_PIECE (256 * MIB)

struct live_text {
	struct once reading;
	struct buffer bytes;
};

static void add_piece(struct kernel *kernel, u64 start, u64 end)
{
	struct kernel_piece piece = { start, end - start, .live = calloc(1, sizeof(*piece.live)) };

	if (!piece.live || piece.size > MAX_PIECE || !array_push(&kernel->pieces, piece))
		free(piece.live);
}

/* A line of /proc/modules is "NAME SIZE USES USERS STATE 0xADDRESS". */
static bool is_still_loaded(const struct kernel *kernel, const struct image *module)
{
	size_t length = strlen(module->short_name) - strlen("[]");
	const char *line = kernel->modules.nr ? (const char *)kernel->modules.at : NULL;

	for (; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL) {
		const char *address = strstr(line, " 0x");

		if (address && strcspn(line, " ") == length &&
		    !strncmp(line, module->short_name + 1, length))
			return strtoull(address, NULL, 16) == module->start;
	}
	return false;
}

void live_text_find(struct kernel *kernel)
{
	const struct images *images = kernel->images;
	struct live_memory memory;

	/* The kernel's address is all that tells this boot from another. */
	if (live_memory_open(&memory) && kernel->anchor) {
		notice(images->notices,
		       "the kernel's code is read from /proc/kcore, and may have been patched since the recording; ptcap and perf record --kcore keep a copy");
		add_piece(kernel, kernel->start, kernel->end);
		for (size_t i = 0; i < images->all.nr; i++) {
			const struct image *image = images->all.at[i];

			if (image->type == IMAGE_MODULE && is_still_loaded(kernel, image))
				add_piece(kernel, image->start, image->end);
		}
	}
	live_memory_close(&memory);
}

const u8 *live_text_read(const struct kernel_piece *piece)
{
	struct live_text *live = piece->live;
	struct live_memory memory;

	if (once_begin(&live->reading)) {
		if (live_memory_open(&memory))
			live_memory_read(&memory, piece->address, piece->size, &live->bytes);
		live_memory_close(&memory);
		once_end(&live->reading);
	}
	return live->bytes.nr ? live->bytes.at : NULL;
}

void live_text_free(struct live_text *live)
{
	if (live)
		buffer_free(&live->bytes);
	free(live);
}
