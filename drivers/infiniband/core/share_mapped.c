// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Whether the caller has mapped exactly the pages of a view.
 *
 * A shared mapping of a file shows whatever folio the page cache has at each
 * index. A pinned folio is not moved, split or reclaimed, and if it is cut out
 * of its file, its ->mapping is cleared for good. So the caller sees a pinned
 * page if that page's mapping and index are those of the VMA, and no page table
 * has to be read.
 *
 * As with pinning, the answer is about the time of the call. It gives no right:
 * the export fd alone would yield the same view.
 */
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <rdma/ib_umem.h>

#include "share_revoke.h"
#include "share_view.h"

/* The most to compare without yielding */
#define FOLIOS_PER_STEP 4096

/* A place among the pages of a umem */
struct pinned_pages {
	struct scatterlist *sg;
	unsigned long pfn;
	unsigned long left; /* in this segment */
};

/* Consecutive pages of a file */
struct file_pages {
	/* Only compared. It is alive for as long as a folio points to it. */
	const struct address_space *mapping;
	pgoff_t index;
	unsigned long count;
};

static struct pinned_pages seek_pinned(struct ib_umem *umem, unsigned long skip)
{
	struct scatterlist *sg = umem->sgt_append.sgt.sgl;

	for (; skip >= sg->length >> PAGE_SHIFT; sg = sg_next(sg)) {
		skip -= sg->length >> PAGE_SHIFT;
		if (sg_is_chain(sg + 1))
			cond_resched();
	}
	return (struct pinned_pages){
		.sg = sg,
		.pfn = page_to_pfn(sg_page(sg)) + skip,
		.left = (sg->length >> PAGE_SHIFT) - skip,
	};
}

/* What is mapped from @address to the end of its VMA */
static int find_mapped(struct file_pages *mapped, unsigned long address,
		       vm_flags_t wanted)
{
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

/* Compare folio by folio, and move @pinned past as many pages as @mapped has. */
static int match_pages(struct pinned_pages *pinned, struct file_pages mapped)
{
	pgoff_t end = mapped.index + mapped.count, index = mapped.index;
	struct pinned_pages at = *pinned;
	unsigned int budget = FOLIOS_PER_STEP;

	while (index != end) {
		unsigned long first = 0, count = 1;
		struct folio *folio;

		if (!at.left) {
			at.sg = sg_next(at.sg);
			at.pfn = page_to_pfn(sg_page(at.sg));
			at.left = at.sg->length >> PAGE_SHIFT;
		}

		folio = pfn_folio(at.pfn);
		if (folio_test_large(folio)) {
			first = at.pfn - folio_pfn(folio);
			count = min3(folio_nr_pages(folio) - first, at.left,
				     end - index);
		}
		if (READ_ONCE(folio->mapping) != mapped.mapping ||
		    folio->index + first != index)
			return -ESTALE;

		at.pfn += count;
		at.left -= count;
		index += count;

		if (!--budget) {
			if (fatal_signal_pending(current))
				return -EINTR;
			cond_resched();
			budget = FOLIOS_PER_STEP;
		}
	}

	*pinned = at;
	return 0;
}

/**
 * ib_share_check_mapped - Check a view against the caller's mappings
 * @source: The MR or grant that the view is to be made from
 * @attr: The view, which is within the parent
 * @address: Where the caller claims to have its first byte, unchecked
 *
 * Return: 0, -EINVAL, -EFAULT, -ESTALE, -EKEYREVOKED, or -EINTR if the caller is
 * being killed.
 */
int ib_share_check_mapped(struct ib_share *source,
			  const struct ib_mr_view_attr *attr, u64 address)
{
	unsigned long pages = PFN_UP(offset_in_page(address) + attr->length);
	/* A shared mapping of a file that is open read-only lacks VM_SHARED. */
	vm_flags_t wanted = VM_MAYSHARE | VM_READ;
	struct pinned_pages pinned;
	struct file_pages mapped;
	struct ib_share *mr;
	unsigned long next;
	u64 start;
	int ret;

	mr = ib_share_enter(source);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	start = ib_umem_offset(mr->umem) + attr->offset;
	pinned = seek_pinned(mr->umem, start >> PAGE_SHIFT);
	ib_share_leave(source);

	if (offset_in_page(address) != offset_in_page(start))
		return -EINVAL;
	if (overflows_type(address, next))
		return -EFAULT;
	if (ib_access_writable(attr->access))
		wanted |= VM_WRITE;

	next = untagged_addr((unsigned long)address) & PAGE_MASK;
	while (pages) {
		ret = find_mapped(&mapped, next, wanted);
		if (ret)
			return ret;

		mapped.count = min(mapped.count, pages);
		/* If the source can still be entered, the pages have not gone. */
		mr = ib_share_enter(source);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		ret = match_pages(&pinned, mapped);
		ib_share_leave(source);
		if (ret)
			return ret;

		next += mapped.count << PAGE_SHIFT;
		pages -= mapped.count;
		cond_resched();
	}
	return 0;
}
