// SPDX-License-Identifier: MIT
#include "base/trie.h"

#include "input/checks.h"

#define KEYS 24
#define VERSIONS 200

struct version {
	const struct trie *root;
	void *values[KEYS];
};

static void check_key(const struct version *version, const u64 *keys, u64 key)
{
	void *exact = NULL, *below = NULL, *above = NULL;

	for (int i = 0; i < KEYS; i++) {
		if (!version->values[i])
			continue;
		exact = keys[i] == key ? version->values[i] : exact;
		below = keys[i] <= key ? version->values[i] : below;
		above = keys[i] >= key && !above ? version->values[i] : above;
	}
	assert_ptr_equal(trie_get(version->root, key), exact);
	assert_ptr_equal(trie_floor(version->root, key), below);
	assert_ptr_equal(trie_ceiling(version->root, key), above);
}

static void every_version_matches_an_array(void **state __maybe_unused)
{
	static struct version versions[VERSIONS];

	for (u32 seed = 0; seed < 20; seed++) {
		struct random random = random_seeded(seed);
		u64 keys[KEYS] = { [KEYS - 1] = UINT64_MAX };
		struct arena arena = {};

		for (int i = 1; i < KEYS - 1; i++)
			keys[i] = keys[i - 1] + 1 +
				  (random_bits(&random) >> (5 + random_below(&random, 59)));
		for (int i = 1; i < VERSIONS; i++) {
			struct version *next = &versions[i];
			u32 key = random_below(&random, KEYS);

			*next = versions[i - 1];
			next->values[key] = random_percent(&random, 50) ? next : NULL;
			next->root = next->values[key] ?
					     trie_put(&arena, next->root, keys[key], next) :
					     trie_remove(&arena, next->root, keys[key]);
		}
		for (int i = 0; i < VERSIONS; i++)
			for (int key = 0; key < 3 * KEYS; key++)
				check_key(&versions[i], keys, keys[key / 3] + key % 3 - 1);
		arena_free(&arena);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_version_matches_an_array) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
