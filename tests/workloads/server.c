// SPDX-License-Identifier: MIT
/*
 * A server loop in which one request in 50 is slow. Usage: server REQUESTS DELAY_MS [WAIT]
 * With WAIT, it reads a line before every 50 requests.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PERIOD 50
#define STEP __attribute__((noinline))

static volatile unsigned int sum;
static unsigned int delay_ms;

STEP void parse(unsigned int request)
{
	for (unsigned int i = 0; i < 100; i++)
		sum += (request + i) % 3 ? i : sum / 7;
}

STEP void cache_miss(void)
{
	usleep(delay_ms * 1000);
	sum++;
}

STEP void serve(unsigned int request)
{
	parse(request);
	if (request % PERIOD == 0)
		cache_miss();
	sum++;
}

int main(int argc, char **argv)
{
	char line[16];

	if (argc < 3)
		return 2;
	delay_ms = strtoul(argv[2], NULL, 10);
	for (unsigned int request = 1; request <= strtoul(argv[1], NULL, 10); request++) {
		if (argc > 3 && request % PERIOD == 1 && !fgets(line, sizeof(line), stdin))
			break;
		serve(request);
	}
	return 0;
}
