// SPDX-License-Identifier: MIT
#include "image/extract.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/mapped.h"
#include "image/kernel.h"
#include "image/search.h"

#define PAGE 4096

struct extraction {
	struct images *images;
	int dir;
	u64 files, failures;
};

/* Bytes of a file to be. What no part covers reads as zeros. */
struct part {
	u64 offset;
	struct bytes bytes;
};

struct content {
	ARRAY(struct part) parts;
	u64 size;
	bool failed;
};

static void add_part(struct content *content, u64 offset, struct bytes bytes)
{
	content->failed |=
		!bytes.data || !array_push(&content->parts, (struct part){ offset, bytes });
	content->size = MAX(content->size, offset + bytes.size);
}

/*
 * Opens the directory that is to hold @path, and leaves in it only the last name. The path comes
 * from the recording, so it is walked a name at a time, through no link and never upwards.
 */
static int open_parent(int root, char **path)
{
	int dir = fcntl(root, F_DUPFD_CLOEXEC, 0);

	while (dir >= 0 && strchr(*path, '/')) {
		const char *name = strsep(path, "/");
		int next = -1, code = EINVAL;

		if (!*name)
			continue;
		if (strcmp(name, "..") != 0) {
			if (!mkdirat(dir, name, 0700) || errno == EEXIST)
				next = openat(dir, name,
					      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
			code = errno;
		}
		close(dir);
		dir = next;
		errno = code;
	}
	return dir;
}

static bool holds(int dir, const char *name, const struct content *content)
{
	struct bytes old = {};
	struct stat info;
	bool same = !fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) && S_ISREG(info.st_mode);
	int fd = same ? openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;

	if (fd < 0)
		return false;
	same = !map_fd(fd, &old) && old.size == content->size;
	for (size_t i = 0; same && i < content->parts.nr; i++) {
		const struct part *part = &content->parts.at[i];

		same = !memcmp(old.data + part->offset, part->bytes.data, part->bytes.size);
	}
	unmap(&old);
	close(fd);
	return same;
}

static int write_part(int fd, struct part part)
{
	while (part.bytes.size) {
		ssize_t done = pwrite(fd, part.bytes.data, part.bytes.size, (off_t)part.offset);

		if (done < 0)
			return -errno;
		part = (struct part){ part.offset + done, bytes_from(part.bytes, done) };
	}
	return 0;
}

static int create(int dir, const char *name, const struct content *content)
{
	int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int ret = fd < 0 || ftruncate(fd, (off_t)content->size) ? -errno : 0;

	if (fd < 0)
		return ret == -EEXIST && holds(dir, name, content) ? 0 : ret;
	for (size_t i = 0; !ret && i < content->parts.nr; i++)
		ret = write_part(fd, content->parts.at[i]);
	if (close(fd) && !ret)
		ret = -errno;
	if (ret)
		unlinkat(dir, name, 0);
	return ret;
}

static void write_file(struct extraction *job, const char *path, const struct content *content)
{
	struct path copy = path_printf("%s", path);
	char *name = copy.text;
	int dir = content->failed ? -1 : open_parent(job->dir, &name);
	int ret = content->failed ? -EBADMSG : dir < 0 ? -errno : create(dir, name, content);

	if (dir >= 0)
		close(dir);
	if (!ret) {
		job->files++;
		return;
	}
	job->failures++;
	notice(job->images->notices, "not extracted: %s: %s", path,
	       ret == -EBADMSG			? "its copy is damaged" :
	       ret == -EEXIST			? "something else has that name" :
	       ret == -EINVAL			? "the path leads upwards" :
	       ret == -ENOTDIR || ret == -ELOOP ? "a link or a file is in the way" :
						  strerror(-ret));
}

/* Tools would take the zeros of a section that was left out for its content. */
static void mark_absent_sections(struct embedded *entry)
{
	Elf_Scn *section = NULL;
	struct binary binary;
	GElf_Shdr header;
	GElf_Ehdr file;

	embedded_open(entry, &binary);
	while (gelf_getehdr(binary.elf, &file) && (section = elf_nextscn(binary.elf, section))) {
		const u32 absent = SHT_NOBITS;
		u64 offset = file.e_shoff + elf_ndxscn(section) * file.e_shentsize +
			     offsetof(GElf_Shdr, sh_type);

		if (gelf_getshdr(section, &header) &&
		    embedded_run(entry, offset) >= sizeof(absent) &&
		    embedded_run(entry, header.sh_offset) < header.sh_size)
			memcpy((u8 *)binary.bytes.data + offset, &absent, sizeof(absent));
	}
	binary_close(&binary);
}

/* A file goes under its path, and in the build-id cache, which can hold several versions of it. */
static void write_entry(struct extraction *job, struct embedded *entry)
{
	struct bytes bytes = embedded_content(entry);
	struct build_id_text hex = build_id_format(&entry->id);
	bool is_debug = entry->header.kind == EMBEDDED_SYMBOLS, is_vdso = entry->path[0] == '[';
	struct content content = { .size = entry->header.length, .failed = !bytes.data };

	mark_absent_sections(entry);
	for (size_t i = 0; i < entry->header.nr_extents; i++) {
		struct extent extent = embedded_extent(entry, i);

		add_part(&content, extent.offset, bytes_part(bytes, extent.offset, extent.size));
	}
	if (entry->id.size)
		write_file(job,
			   path_printf(".debug/.build-id/%.2s/%s/%s", hex.text, hex.text + 2,
				       is_debug ? "debug" :
				       is_vdso	? "vdso" :
						  "elf")
				   .text,
			   &content);
	if (!is_debug &&
	    entry == embedded_find(&job->images->embedded, EMBEDDED_FILE, entry->path, NULL, 0))
		write_file(job, entry->path, &content);
	free(content.parts.at);
}

/* With @all, the entries of a kind one after another; otherwise the first. */
static void write_text(struct extraction *job, const char *name, enum embedded_kind kind, bool all)
{
	const struct embedded_store *store = &job->images->embedded;
	struct content content = {};

	for (size_t i = 0; i < store->entries.nr && (all || !content.size); i++)
		if (store->entries.at[i]->header.kind == kind &&
		    store->entries.at[i]->header.length)
			add_part(&content, content.size, embedded_content(store->entries.at[i]));
	write_file(job, name, &content);
	free(content.parts.at);
}

/* A kcore has no times, so where addresses were used again it keeps the first code. */
static bool is_superseded(const struct kernel *kernel, size_t index)
{
	const struct kernel_piece *pieces = kernel->embedded_pieces.at, *piece = &pieces[index];

	for (size_t i = 0; i < kernel->embedded_pieces.nr; i++)
		if ((pieces[i].time < piece->time ||
		     (pieces[i].time == piece->time && i < index)) &&
		    (piece->address - pieces[i].address < pieces[i].size ||
		     pieces[i].address - piece->address < piece->size))
			return true;
	return false;
}

static void write_kcore(struct extraction *job, const struct kernel *kernel)
{
	size_t nr = MIN(kernel->embedded_pieces.nr, PN_XNUM - 1);
	Elf64_Phdr *segments = calloc(nr, sizeof(*segments));
	Elf64_Ehdr file = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(file),
		.e_ehsize = sizeof(file),
		.e_phentsize = sizeof(*segments),
	};
	struct content content = {};

	add_part(&content, 0, (struct bytes){ (const u8 *)&file, sizeof(file) });
	add_part(&content, sizeof(file),
		 (struct bytes){ (const u8 *)segments, nr * sizeof(*segments) });
	for (size_t i = 0; segments && i < nr; i++) {
		const struct kernel_piece *piece = &kernel->embedded_pieces.at[i];
		u64 offset = roundup(content.size, PAGE);

		if (!piece->size || is_superseded(kernel, i))
			continue;
		segments[file.e_phnum++] =
			(Elf64_Phdr){ PT_LOAD, PF_R | PF_W | PF_X, offset,	piece->address,
				      0,       piece->size,	   piece->size, PAGE };
		add_part(&content, offset, embedded_content(piece->embedded));
	}
	write_file(job, "kcore", &content);
	free(content.parts.at);
	free(segments);
}

int extract(struct images *images, const char *dir, struct extracted *done, struct error *err)
{
	const struct embedded_store *store = &images->embedded;
	struct extraction job = { .images = images };

	if (!store->entries.nr)
		return failure(err, ENOENT, "the recording holds no code; --pack adds it");
	if (mkdir(dir, 0700) && errno != EEXIST)
		return failure(err, errno, "cannot make %s: %m", dir);
	job.dir = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (job.dir < 0)
		return failure(err, errno, "cannot open %s: %m", dir);

	done->kernel = images->kernel->embedded_names.nr;
	if (done->kernel)
		write_text(&job, "kallsyms", EMBEDDED_KALLSYMS, true);
	if (images->kernel->embedded_pieces.nr) {
		write_text(&job, "modules", EMBEDDED_MODULES, false);
		write_kcore(&job, images->kernel);
	}
	for (size_t i = 0; i < store->entries.nr; i++) {
		struct embedded *entry = store->entries.at[i];
		u32 kind = entry->header.kind;

		if ((kind == EMBEDDED_FILE || kind == EMBEDDED_SYMBOLS) &&
		    (!entry->id.size ||
		     entry == embedded_find(store, kind, entry->path, &entry->id, 0)))
			write_entry(&job, entry);
	}
	close(job.dir);
	done->files = job.files;
	return job.failures ? failure(err, EIO, "not all files could be written in %s", dir) : 0;
}
