// SPDX-License-Identifier: MIT
/*
 * Uses libptcap as a fuzzer that traces itself would.
 *
 *	library_tool runs EVENT FILTER BUFFER ROUNDS...	a run for each ROUNDS, and a line about it
 *	library_tool threads				the same for a thread that was there before
 *	library_tool pair				two sessions at once, then a third
 *	library_tool branches|counts FILE		what a file holds
 */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <ptcap/ptcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PSB "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"

static struct ptcap_error error;
static volatile unsigned int sum;
static pthread_barrier_t barrier;

static int must(int result)
{
	if (result < 0)
		errx(1, "%s", error.text);
	return result;
}

__attribute__((noinline)) void leaf(unsigned int value)
{
	for (unsigned int left = value % 7; left; left--)
		sum += value;
}

static void (*volatile step)(unsigned int) = leaf;

__attribute__((noinline)) void work(unsigned int rounds)
{
	for (unsigned int i = 0; i < rounds; i++)
		step(i * 2654435761U >> 9);
	sum++;
}

/* A second filter range, in which nothing runs. */
__attribute__((noinline)) void idle(void)
{
	sum--;
}

static struct ptcap_decoder *new_decoder(struct ptcap_decoder_options options)
{
	struct ptcap_decoder *decoder;

	must(ptcap_decoder_new(&options, &decoder, &error));
	must(ptcap_decoder_add_process(decoder, 0, &error));
	return decoder;
}

static uint64_t calls_of_leaf(const struct ptcap_result *result)
{
	uint64_t calls = 0;

	for (size_t i = 0; i < result->nr_edges; i++)
		calls += result->edges[i].to == (uintptr_t)leaf ? result->edges[i].count : 0;
	return calls;
}

static void report(struct ptcap_capture *capture, struct ptcap_decoder *counter,
		   struct ptcap_decoder *mapper, uint8_t *bitmap, size_t bitmap_size)
{
	struct ptcap_result result;
	uint64_t digest = 0;
	const void *trace;
	size_t size;
	int status = must(ptcap_capture_stop(capture, &trace, &size, &error));

	memset(bitmap, 0, bitmap_size);
	status |= must(ptcap_decode(mapper, trace, size, NULL, &error));
	status |= must(ptcap_decode(counter, trace, size, &result, &error));
	for (size_t i = 0; i < bitmap_size; i++)
		digest = digest * 1000003 + bitmap[i];
	printf("psb=%d status=%d calls=%" PRIu64 " bitmap=%" PRIx64 "\n",
	       size >= strlen(PSB) && !memcmp(trace, PSB, strlen(PSB)), status,
	       calls_of_leaf(&result), digest);
}

static void *work_when_told(void *unused)
{
	pthread_barrier_wait(&barrier);
	work(100);
	return unused;
}

static void runs(struct ptcap_capture_options options, char **rounds, const pthread_t *thread)
{
	static uint8_t bitmap[1 << 12];
	struct ptcap_decoder *counter =
		new_decoder((struct ptcap_decoder_options){ .output = PTCAP_COUNTS });
	struct ptcap_decoder *mapper = new_decoder(
		(struct ptcap_decoder_options){ .bitmap = bitmap, .bitmap_size = sizeof(bitmap) });
	struct ptcap_capture *capture;

	must(ptcap_capture_open(&options, &capture, &error));
	for (; *rounds; rounds++) {
		must(ptcap_capture_start(capture, &error));
		work(strtoul(*rounds, NULL, 10));
		if (thread) {
			pthread_barrier_wait(&barrier);
			pthread_join(*thread, NULL);
		}
		report(capture, counter, mapper, bitmap, sizeof(bitmap));
	}
	ptcap_capture_close(capture);
	ptcap_decoder_free(counter);
	ptcap_decoder_free(mapper);
}

static void with_thread(unsigned int flags)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, work_when_told, NULL);
	runs((struct ptcap_capture_options){ .flags = flags }, (char *[]){ "10", NULL }, &thread);
}

static void pair(void)
{
	struct ptcap_capture_options options = { .cpus = "0-1" };
	struct ptcap_capture *captures[3];

	for (int i = 0; i < 3; i++)
		puts(ptcap_capture_open(&options, &captures[i], &error) ? error.text : "opened");
	for (int i = 0; i < 3; i++)
		ptcap_capture_close(captures[i]);
}

static void print_branches(void *context, const struct ptcap_branch *branches, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(context, "%" PRIx64 " %" PRIx64 "\n", branches[i].from, branches[i].to);
}

static void file(enum ptcap_output output, const char *path)
{
	struct ptcap_decoder *decoder = new_decoder((struct ptcap_decoder_options){
		.output = output, .take_branches = print_branches, .context = stdout });
	struct ptcap_result result;

	if (must(ptcap_decode_file(decoder, path, &result, &error)))
		errx(3, "the trace is not whole");
	for (size_t i = 0; i < result.nr_edges; i++)
		printf("%" PRIx64 " %" PRIx64 " %" PRIu64 "\n", result.edges[i].from,
		       result.edges[i].to, result.edges[i].count);
	ptcap_decoder_free(decoder);
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";

	if (!strcmp(job, "runs") && argc > 5) {
		runs((struct ptcap_capture_options){ .event = argv[2],
						     .filter = *argv[3] ? argv[3] : NULL,
						     .buffer_size = strtoul(argv[4], NULL, 10) },
		     argv + 5, NULL);
	} else if (!strcmp(job, "threads")) {
		with_thread(0);
		with_thread(PTCAP_FOLLOW);
	} else if (!strcmp(job, "pair")) {
		pair();
	} else if ((!strcmp(job, "branches") || !strcmp(job, "counts")) && argc == 3) {
		file(*job == 'b' ? PTCAP_BRANCHES : PTCAP_COUNTS, argv[2]);
	} else {
		errx(2, "see the head of the source for the usage");
	}
	return 0;
}
