// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The keys of the caller's memory, and whether a piece has the pages that pinning
 * it would give. That is an access check: the piece may be anybody's.
 *
 * As with pinning, an answer is about some moment during the call.
 */
#include <linux/hugetlb.h>
#include <linux/shmem_fs.h>
#include <linux/userfaultfd_k.h>

#include "mapping.h"

/* Set the object and start of @key to what @vma has at @address, if it has a key. */
static bool get_key(struct ib_pin_key *key, struct vm_area_struct *vma, unsigned long address,
		    unsigned int gup_flags)
{
	struct address_space *mapping;

	if (!vma || (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP)) ||
	    !(vma->vm_flags & (VM_READ | VM_WRITE)) || userfaultfd_armed(vma) || vma_is_dax(vma))
		return false;

	key->is_file = vma->vm_flags & VM_MAYSHARE;
	if (!key->is_file) {
		key->object = vma->vm_mm;
		key->start = address >> PAGE_SHIFT;
		/* Pinning must copy a file's page, which could be replaced with no event. */
		return vma->vm_flags & VM_MAYWRITE;
	}

	if (!vma->vm_file)
		return false;
	mapping = vma->vm_file->f_mapping;
	key->object = mapping;
	key->start = vma->vm_pgoff + ((address - vma->vm_start) >> PAGE_SHIFT);

	/* Other file systems must see each write fault. */
	return shmem_mapping(mapping) || is_vm_hugetlb_page(vma) ||
	       (!(gup_flags & FOLL_WRITE) && S_ISREG(mapping->host->i_mode));
}

/* Find the run from @address up to at most @end. Return false if what is there has no key. */
bool ib_pin_find_run(struct ib_pin_run *run, unsigned long address, unsigned long end,
		     unsigned int gup_flags)
{
	VMA_ITERATOR(vmi, current->mm, address);
	struct vm_area_struct *vma = vma_find(&vmi, end);
	struct ib_pin_key *key = &run->key, next;

	mmap_assert_locked(current->mm);

	if (!vma || vma->vm_start > address || !get_key(key, vma, address, gup_flags))
		return false;
	run->rank = key->is_file && !(vma->vm_flags & VM_SHARED) ? IB_PIN_READER : IB_PIN_WRITER;
	run->anonymous = !key->is_file;

	key->end = key->start;
	do {
		run->anonymous &= vma_is_anonymous(vma) || is_vm_hugetlb_page(vma);
		key->end += (min(vma->vm_end, end) - address) >> PAGE_SHIFT;
		address = vma->vm_end;
		vma = address < end ? vma_find(&vmi, end) : NULL;
	} while (get_key(&next, vma, address, gup_flags) && vma->vm_start == address &&
		 next.object == key->object && next.start == key->end);

	/* A file's last index would wrap. */
	return key->end > key->start;
}

/* Check all but what only pinning can. Set *@vma_start, if it is one VMA that has the piece. */
static bool vma_has_piece(struct ib_pin_piece *piece, unsigned long address, unsigned int gup_flags,
			  unsigned long *vma_start)
{
	unsigned long end = address + (ib_pin_key_pages(&piece->key) << PAGE_SHIFT);
	struct vm_area_struct *vma = vma_lookup(current->mm, address);
	bool write = gup_flags & FOLL_WRITE;
	struct ib_pin_key key;

	if (!get_key(&key, vma, address, gup_flags) || vma->vm_end < end ||
	    key.object != piece->key.object || key.start != piece->key.start ||
	    (write && !(vma->vm_flags & VM_WRITE)))
		return false;

	/* A writer must fill the page tables too: a later reader is refused what they lack. */
	if (!(vma->vm_flags & VM_READ))
		return false;

	*vma_start = vma->vm_start;
	if (!key.is_file)
		return ib_pin_watch_is_trusted(&piece->watch, write);

	/* The VMA keeps the file, so no other can have its address meanwhile. */
	return ib_pin_extents_in_file(&piece->extents, key.object, key.start) &&
	       !ib_pin_has_marker(current->mm, address, end);
}

/* This applies the end of the file, protection keys, and whatever else GUP has rules for. */
static bool last_page_pins(struct ib_pin_piece *piece, unsigned long address,
			   unsigned int gup_flags)
{
	struct page *page;
	bool same;

	address += (ib_pin_key_pages(&piece->key) - 1) << PAGE_SHIFT;
	if (pin_user_pages_fast(address, 1, gup_flags, &page) != 1)
		return false;
	same = page_to_pfn(page) == ib_pin_extents_last_pfn(&piece->extents);
	unpin_user_page(page);
	return same;
}

/**
 * ib_pin_piece_is_mapped - Tell whether pinning would give a piece's pages
 * @piece: A piece that is filled
 * @address: Where the caller expects it
 * @gup_flags: What the caller would pin with
 * @probed: The start of the last VMA in which a page was really pinned, or
 *	ULONG_MAX. That covers the pages before it, so go from the last piece to the first.
 *
 * Return: true if it would. Otherwise it takes pinning to find out.
 */
bool ib_pin_piece_is_mapped(struct ib_pin_piece *piece, unsigned long address,
			    unsigned int gup_flags, unsigned long *probed)
{
	unsigned long vma_start;
	bool mapped;

	if (mmap_read_lock_killable(current->mm))
		return false;
	mapped = vma_has_piece(piece, address, gup_flags, &vma_start);
	mmap_read_unlock(current->mm);

	if (!mapped || address >= *probed)
		return mapped;
	if (!last_page_pins(piece, address, gup_flags))
		return false;
	*probed = vma_start;
	return true;
}
