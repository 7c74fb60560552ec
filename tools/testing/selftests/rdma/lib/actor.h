/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An actor is a process that changes its memory and registers it, as it is told.
 * All register in one PD of their director's, who can thus use every key, even
 * after the actor has gone.
 *
 * Each has two zones of ZONE_UNITS units, at the same addresses, and with a
 * multiple of 64 MiB in the middle. A unit of the small zone is a page, and the
 * large zone is two huge pages. Each unit has one word that tells it from others.
 */
#ifndef RDMA_LIB_ACTOR_H
#define RDMA_LIB_ACTOR_H

#include "raw.h"
#include "stress.h"

#define ZONE_UNITS 16
#define UNITS_PER_HUGE_PAGE (ZONE_UNITS / 2)
/* The most steps that one actor takes at once */
#define ACTOR_THREADS 4
/* A program that has this as its only argument must call actor_main(). */
#define ACTOR_ARG "--actor"

enum zone { SMALL_ZONE, LARGE_ZONE };

/* The files come first. Each zone has two. */
enum memory {
	SMALL_FILE, OTHER_SMALL_FILE, LARGE_FILE, HUGETLB_FILE,
	SMALL_FILE_READ_ONLY, SMALL_FILE_PRIVATE,
	ANON_SHARED, ANON_PRIVATE, ANON_THP, ANON_HUGETLB,
};

#define ACTOR_FILES (HUGETLB_FILE + 1)

/* What a step's @arg is follows each. */
enum deed {
	DO_REG,		/* IBV_ACCESS_* */
	DO_DEREG,	/* a handle */
	DO_STAMP,
	DO_LOOK,
	DO_MAP,		/* enum memory, from unit @to if it is a file */
	DO_UNMAP,
	DO_REMAP,	/* more MREMAP_* */
	DO_PROTECT,	/* PROT_* */
	DO_ADVISE,	/* MADV_* */
	DO_LOCK,	/* whether to lock or unlock */
	DO_PUNCH,	/* a file */
	DO_TRUNCATE,	/* a file, which then has @first units */
	DO_WRITE_FILE,	/* a file */
	DO_POISON,
	DO_UFFD_ON,	/* UFFDIO_REGISTER_MODE_* */
	DO_UFFD_COPY,
	DO_UFFD_OFF,
	DO_FORK,
	DO_EXEC,
	DO_EXIT,
	/* From here on, whether a deed succeeds is up to the kernel, and changes no byte. */
	DO_COLLAPSE,
	DO_SPLIT,
	DO_MIGRATE,
	DO_SWAP,
	DO_DIE_REGISTERING,	/* whether a child ends by exec or by exit */
	DEEDS
};

/**
 * struct step - One deed, to some units of a zone
 * @deed: What to do
 * @zone: Where
 * @first: The first unit
 * @count: How many
 * @to: Another unit
 * @arg: See enum deed
 * @head: Bytes of the first unit that a registration leaves out
 * @tail: Likewise of the last
 * @delay: How long to spin first
 * @word: What to store in the first unit. The others get the numbers that follow.
 */
struct step {
	enum deed deed;
	enum zone zone;
	unsigned int first, count, to, arg, head, tail, delay;
	uint64_t word;
};

/*
 * @words has what DO_LOOK saw. It and DO_STAMP return a bit for each unit that
 * faulted. @began and @ended give the order of what one actor's threads did.
 */
struct outcome {
	int ret;
	uint32_t handle, rkey;
	unsigned long began, ended;
	uint64_t words[ZONE_UNITS];
};

/* What all actors inherit */
struct stage {
	struct raw context;
	char cdev[64];
	uint32_t pd;
	size_t huge;
	int files[ACTOR_FILES];
	int read_only;
};

/* Fills in the files, which are as long as their zones. */
int stage_open(struct stage *stage);
void stage_close(struct stage *stage);
size_t unit_size(const struct stage *stage, enum zone zone);
uint64_t *unit_word(const struct stage *stage, enum zone in, unsigned int unit);

/* These return a socket to the new actor. The first has nothing mapped. */
int actor_start(const struct stage *stage);
int actor_fork(int actor);
/* It takes the steps at once, each in a thread. */
int actor_begin(int actor, const struct step *steps, int count);
int actor_finish(int actor, struct outcome *outcomes, int count);
/* Returns when the actor has no memory left. */
int actor_end(int actor);
int actor_main(void);

/* A range of @zone, and a change to it that needs no other step before or after */
struct step step_draw_range(struct rng *rng, enum deed deed, enum zone zone);
struct step step_draw_change(struct rng *rng, enum zone zone);
/* Makes @step map new memory over its range, or a little more. */
void step_draw_map(struct rng *rng, struct step *step);
const char *deed_name(enum deed deed);

#endif /* RDMA_LIB_ACTOR_H */
