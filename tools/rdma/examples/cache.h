/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A key-value cache in a pool. Clients look keys up by RDMA READ, and workers
 * store what clients send. Any worker, on any adapter, gives the same answers.
 *
 *	cc cache_worker.c -o worker $(pkg-config --cflags --libs rdma-share) -lrdmacm
 *	cc cache_client.c -o client -lrdmacm -libverbs
 *	rdma-share serve cache --device all --size 1M --remote-access read &
 *	./worker cache 7000 2 &
 *	./client ADDRESS 7000 colour blue
 *	./client ADDRESS 7001 colour
 */
#ifndef CACHE_H
#define CACHE_H

#include <stddef.h>
#include <stdint.h>

#define CACHE_SLOTS	1024

/* A key has one slot, and evicts whatever was there. */
struct slot {
	char key[56];
	char value[192];
	uint64_t check;		/* shows a READ that overlapped a store */
};

/* What a worker tells a client that connects. Both ends have one byte order. */
struct welcome {
	uint64_t slots;
	uint32_t rkey;
};

static inline uint64_t cache_hash(const void *data, size_t size)
{
	const unsigned char *bytes = data;
	uint64_t hash = 0;

	while (size--)
		hash = (hash ^ *bytes++) * 0x100000001b3;
	return hash;
}

static inline size_t cache_index(const struct slot *slot)
{
	return (cache_hash(slot->key, sizeof(slot->key)) >> 32) % CACHE_SLOTS;
}

static inline uint64_t cache_check(const struct slot *slot)
{
	return cache_hash(slot, offsetof(struct slot, check));
}

#endif /* CACHE_H */
