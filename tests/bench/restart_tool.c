// SPDX-License-Identifier: MIT
/* Usage: restart_tool ptcap|perf. Prints the instructions of one start, stop and reset of tracing.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <ptcap/ptcap.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/options.h"
#include "capture/sideband.h"
#include "capture/system.h"

#define CYCLES 20
#define BATCHES 50
#define BUFFER_SIZE MIB

static struct ptcap_capture *capture;
static struct perf_event_mmap_page *page;
static int event;

static int open_event(struct perf_event_attr attr)
{
	struct error cause;
	int fd = sideband_open(&attr, "the event", 0, -1, &cause);

	if (fd < 0)
		errx(1, "%s", cause.text);
	return fd;
}

static void open_perf(void)
{
	u64 type;

	if (read_number(AT_FDCWD, PT_PMU_DIR "/type", &type))
		errx(1, "there is no Intel PT");
	event = open_event(sideband_attr(type, 0));
	page = mmap(NULL, 17 * CAPTURE_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
	if (page == MAP_FAILED)
		err(1, "cannot map the event");
	page->aux_offset = 17 * CAPTURE_PAGE;
	page->aux_size = BUFFER_SIZE;
	if (mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event,
		 (off_t)page->aux_offset) == MAP_FAILED)
		err(1, "cannot map the trace");
}

/* The cheapest reset that perf has: moving the tails, with no third ioctl. */
static size_t cycle_perf(void)
{
	size_t size;

	ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
	ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
	size = page->aux_head - page->aux_tail;
	page->aux_tail = page->aux_head;
	page->data_tail = page->data_head;
	return size;
}

static size_t cycle_ptcap(void)
{
	const void *trace;
	size_t size = 0;

	if (!ptcap_capture_start(capture, NULL))
		ptcap_capture_stop(capture, &trace, &size, NULL);
	return size;
}

static u64 count(int counter)
{
	u64 value;

	if (read(counter, &value, sizeof(value)) != sizeof(value))
		err(1, "cannot count instructions");
	return value;
}

/* The least of many batches has no interrupt in it. */
static u64 least_cost(int counter, size_t (*cycle)(void), int cycles)
{
	u64 least = UINT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		u64 before = count(counter), cost;

		for (int i = 0; i < cycles; i++) {
			if (!cycle())
				errx(1, "a cycle traced nothing");
		}
		cost = count(counter) - before;
		least = MIN(least, cost);
	}
	return least;
}

int main(int argc, char **argv)
{
	bool ours = argc == 2 && !strcmp(argv[1], "ptcap");
	size_t (*cycle)(void) = ours ? cycle_ptcap : cycle_perf;
	struct ptcap_error error;
	int counter;

	if (!ours)
		open_perf();
	else if (ptcap_capture_open(&(struct ptcap_capture_options){ .buffer_size = BUFFER_SIZE },
				    &capture, &error))
		errx(1, "%s", error.text);
	counter = open_event((struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
						       .size = PERFDATA_ATTR_SIZE,
						       .config = PERF_COUNT_HW_INSTRUCTIONS });
	printf("%" PRIu64 "\n",
	       (least_cost(counter, cycle, CYCLES) - least_cost(counter, cycle, 0)) / CYCLES);
	return 0;
}
