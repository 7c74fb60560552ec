// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Finding a byte in a umem. A scatterlist can only be walked, and a fragmented
 * pool has millions of segments, so every SEGMENTS_PER_MARK-th is marked. The
 * marks of the list of pages come first, and then those of the DMA list.
 */
#include <rdma/ib_share.h>
#include <rdma/ib_umem.h>

#define SEGMENTS_PER_MARK 64

struct ib_umem_mark {
	u64 start;
	struct scatterlist *sg;
};

static unsigned int count_marks(const struct sg_table *sgt, bool dma)
{
	return DIV_ROUND_UP(dma ? sgt->nents : sgt->orig_nents, SEGMENTS_PER_MARK);
}

static unsigned int segment_length(const struct scatterlist *sg, bool dma)
{
	return dma ? sg_dma_len(sg) : sg->length;
}

static void set_marks(struct ib_umem_mark *marks, const struct sg_table *sgt, bool dma)
{
	unsigned int count = count_marks(sgt, dma), i, j;
	struct ib_umem_mark at = { .sg = sgt->sgl };

	marks[0] = at;
	for (i = 1; i < count; i++) {
		for (j = 0; j < SEGMENTS_PER_MARK; j++, at.sg = sg_next(at.sg))
			at.start += segment_length(at.sg, dma);
		marks[i] = at;
		cond_resched();
	}
}

/* Return marks for kvfree(), or NULL if the umem is too short for any, or an ERR_PTR(). */
struct ib_umem_mark *ib_umem_mark(struct ib_umem *umem)
{
	const struct sg_table *sgt = &umem->sgt_append.sgt;
	unsigned int count = count_marks(sgt, false);
	struct ib_umem_mark *marks;

	if (count <= 1)
		return NULL;

	marks = kvmalloc_array(count + count_marks(sgt, true), sizeof(*marks), GFP_KERNEL_ACCOUNT);
	if (!marks)
		return ERR_PTR(-ENOMEM);
	set_marks(marks, sgt, false);
	set_marks(marks + count, sgt, true);
	return marks;
}
EXPORT_SYMBOL_GPL(ib_umem_mark);

/**
 * ib_umem_seek - Find the segment that has a byte
 * @umem: A pinned umem
 * @marks: What ib_umem_mark() gave for it
 * @dma: Look in its DMA list, and not in its list of pages
 * @offset: The byte, from the start of the first page. It is left as the
 *	offset in the segment.
 *
 * Return: The segment.
 */
struct scatterlist *ib_umem_seek(struct ib_umem *umem, const struct ib_umem_mark *marks, bool dma,
				 u64 *offset)
{
	const struct sg_table *sgt = &umem->sgt_append.sgt;
	struct scatterlist *sg = sgt->sgl;
	u64 skip = *offset;

	if (marks) {
		marks += dma ? count_marks(sgt, false) : 0;
		for (unsigned int count = count_marks(sgt, dma); count > 1; count -= count / 2)
			if (marks[count / 2].start <= skip)
				marks += count / 2;
		sg = marks->sg;
		skip -= marks->start;
	}

	for (; skip >= segment_length(sg, dma); sg = sg_next(sg))
		skip -= segment_length(sg, dma);
	*offset = skip;
	return sg;
}
EXPORT_SYMBOL_GPL(ib_umem_seek);
