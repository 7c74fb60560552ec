// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Whether the caller has mapped exactly the pages of an MR.
 *
 * A shared mapping of a file shows whatever folio the page cache has at each
 * index. A pinned folio is not moved, split or reclaimed, and if it is cut out
 * of its file, its ->mapping is cleared for good. So the caller sees a pinned
 * page if that page's mapping and index are those of the VMA, and no page table
 * has to be read.
 *
 * As with pinning, the answer is about the time of the call.
 */
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "mapped.h"

/* The most to compare without yielding */
#define FOLIOS_PER_STEP 4096

/* What is mapped from @address to the end of its VMA. Return 0, -EFAULT or -EINTR. */
int ib_share_find_mapped(struct ib_mapped_pages *mapped, unsigned long address, bool write)
{
	/* A shared mapping of a file that is open read-only lacks VM_SHARED. */
	vm_flags_t wanted = VM_MAYSHARE | VM_READ | (write ? VM_WRITE : 0);
	struct vm_area_struct *vma;
	int ret;

	ret = mmap_read_lock_killable(current->mm);
	if (ret)
		return ret;

	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_file &&
	    (vma->vm_flags & (wanted | VM_IO | VM_PFNMAP)) == wanted) {
		mapped->mapping = vma->vm_file->f_mapping;
		mapped->index = linear_page_index(vma, address);
		mapped->count = (vma->vm_end - address) >> PAGE_SHIFT;
	} else {
		ret = -EFAULT;
	}

	mmap_read_unlock(current->mm);
	return ret;
}

/**
 * ib_share_match_mapped - Compare pages of a file with those of an MR
 * @mr: An MR that can be exported
 * @offset: Of the first to compare, from the start of the MR's first page
 * @mapped: The pages. The MR has as many from there on.
 *
 * Return: 0, -ESTALE, or -EINTR if the caller is being killed.
 */
int ib_share_match_mapped(struct ib_share_mr *mr, u64 offset, const struct ib_mapped_pages *mapped)
{
	struct scatterlist *sg = ib_umem_seek(mr->umem, mr->marks, false, &offset);
	unsigned long pfn = page_to_pfn(sg_page(sg)) + PFN_DOWN(offset);
	pgoff_t index = mapped->index, end = index + mapped->count;
	const struct address_space *mapping = mapped->mapping;
	unsigned long left = PFN_DOWN(sg->length - offset);
	unsigned int budget = FOLIOS_PER_STEP;

	while (index != end) {
		unsigned long first = 0, count = 1;
		struct folio *folio;

		if (!left) {
			sg = sg_next(sg);
			pfn = page_to_pfn(sg_page(sg));
			left = sg->length >> PAGE_SHIFT;
		}

		folio = pfn_folio(pfn);
		if (folio_test_large(folio)) {
			first = pfn - folio_pfn(folio);
			count = min3(folio_nr_pages(folio) - first, left, end - index);
		}
		if (READ_ONCE(folio->mapping) != mapping || folio->index + first != index)
			return -ESTALE;

		pfn += count;
		left -= count;
		index += count;

		if (!--budget) {
			if (fatal_signal_pending(current))
				return -EINTR;
			cond_resched();
			budget = FOLIOS_PER_STEP;
		}
	}
	return 0;
}
