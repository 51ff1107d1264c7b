// SPDX-License-Identifier: GPL-2.0
/*
 * What members map. Windows are mapped by PFN, since their pages belong to another mapping. Such an
 * entry holds no reference, so all are removed before the pages are unpinned.
 */
#include <linux/pagemap.h>

#include "compat.h"
#include "mmap.h"
#include "window.h"

static void window_vm_open(struct vm_area_struct *vma)
{
	struct collcomm_window *window = vma->vm_private_data;

	kref_get(&window->ref);
}

static void window_vm_close(struct vm_area_struct *vma)
{
	collcomm_window_put(vma->vm_private_data);
}

/* Whether the window's page @index has bytes that are not the window's. */
static bool is_partial(const struct collcomm_window *window, pgoff_t index)
{
	return (!index && offset_in_page(window->address)) ||
	       (index == window->npages - 1 && offset_in_page(window->address + window->length));
}

static vm_fault_t insert_page_at(struct vm_area_struct *vma, unsigned long address)
{
	struct collcomm_member *member = vma->vm_file->private_data;
	struct collcomm_window *window = vma->vm_private_data;
	pgoff_t index = linear_page_index(vma, address) - (window->handle >> PAGE_SHIFT);

	lockdep_assert_held(&window->fault_lock);
	if (index >= window->npages ||
	    (window->flags & COLLCOMM_REGISTER_INNER && is_partial(window, index)))
		return VM_FAULT_SIGBUS;
	return vmf_insert_pfn(vma, address,
			      page_to_pfn(window->revoked ? member->dummy : window->pages[index]));
}

static vm_fault_t window_vm_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct collcomm_window *window = vma->vm_private_data;
	unsigned long address = max(vmf->address & PMD_MASK, vma->vm_start);
	unsigned long end = pmd_addr_end(address, vma->vm_end);
	vm_fault_t result;

	mutex_lock(&window->fault_lock);
	result = insert_page_at(vma, vmf->address);
	/* The rest of this page table, which then exists, costs little more. */
	for (; result == VM_FAULT_NOPAGE && address < end; address += PAGE_SIZE)
		insert_page_at(vma, address);
	mutex_unlock(&window->fault_lock);
	return result;
}

static const struct vm_operations_struct window_vm_ops = {
	.open = window_vm_open,
	.close = window_vm_close,
	.fault = window_vm_fault,
};

static int forbid_writing(struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	vm_flags_clear(vma, VM_MAYWRITE);
	return 0;
}

static int map_window(struct collcomm_member *member, struct vm_area_struct *vma, u64 handle)
{
	struct collcomm_window *window;
	int err = 0;

	window = collcomm_window_hold(member, handle, COLLCOMM_RIGHT_MAP_READ);
	if (IS_ERR(window))
		return PTR_ERR(window);
	if (vma_pages(vma) > window->npages)
		err = -EINVAL;
	else if (window->owner != member && !(window->rights & COLLCOMM_RIGHT_MAP_WRITE))
		err = forbid_writing(vma);
	if (!err) {
		collcomm_domain_set_mapping(member->domain, member->seat, member->inode->i_mapping);
		/*
		 * Only faults insert pages: revoking cannot find this mapping until it is linked.
		 */
		vm_flags_set(vma, VM_PFNMAP | VM_IO);
		vma->vm_private_data = window;
		vma->vm_ops = &window_vm_ops;
		window_vm_open(vma);
	}
	collcomm_window_unhold(window);
	return err;
}

static vm_fault_t own_page_vm_fault(struct vm_fault *vmf)
{
	return vmf_insert_pfn(vmf->vma, vmf->address,
			      page_to_pfn(virt_to_page(vmf->vma->vm_private_data)));
}

static const struct vm_operations_struct own_page_vm_ops = {
	.fault = own_page_vm_fault,
};

/* @page lasts as long as the file. */
static int map_own_page(struct vm_area_struct *vma, void *page)
{
	if (vma_pages(vma) != 1)
		return -EINVAL;
	vm_flags_set(vma, VM_PFNMAP | VM_IO);
	vma->vm_private_data = page;
	vma->vm_ops = &own_page_vm_ops;
	return forbid_writing(vma);
}

static vm_fault_t all_marks_vm_fault(struct vm_fault *vmf)
{
	struct collcomm_domain *domain = vmf->vma->vm_private_data;
	pgoff_t seat = vmf->pgoff - (COLLCOMM_MAP_ALL_MARKS >> PAGE_SHIFT);
	struct page *marks;

	if (seat >= domain->nseats)
		return VM_FAULT_SIGBUS;
	/* Pairs with the release in collcomm_domain_enter(). */
	marks = smp_load_acquire(&domain->seats[seat].marks);
	return marks ? vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(marks)) : VM_FAULT_SIGBUS;
}

static const struct vm_operations_struct all_marks_vm_ops = {
	.fault = all_marks_vm_fault,
};

/* The pages last as long as the domain, which the file keeps. */
static int map_all_marks(struct collcomm_domain *domain, struct vm_area_struct *vma)
{
	if (vma_pages(vma) > domain->nseats)
		return -EINVAL;
	vm_flags_set(vma, VM_PFNMAP | VM_IO);
	vma->vm_private_data = domain;
	vma->vm_ops = &all_marks_vm_ops;
	return forbid_writing(vma);
}

/* The mapping becomes one of the shmem file, and does not keep the member. */
static int map_memory(struct collcomm_domain *domain, struct vm_area_struct *vma, u64 offset)
{
	u64 size = i_size_read(file_inode(domain->memory));

	if (offset > size || vma->vm_end - vma->vm_start > size - offset)
		return -EINVAL;
	vma->vm_pgoff = offset >> PAGE_SHIFT;
	vma_set_file(vma, domain->memory);
	return call_mmap(domain->memory, vma);
}

int collcomm_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct collcomm_member *member = file->private_data;
	struct collcomm_domain *domain = collcomm_member_domain(member);
	u64 offset = (u64)vma->vm_pgoff << PAGE_SHIFT;

	if (vma->vm_mm != member->mm)
		return -EPERM;
	if (!domain)
		return -ENOTCONN;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	if (vma->vm_flags & VM_EXEC)
		return -EACCES;
	vm_flags_clear(vma, VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	if (offset >= COLLCOMM_MAP_MEMORY_AT)
		return map_memory(domain, vma, offset - COLLCOMM_MAP_MEMORY_AT);
	switch (offset) {
	case COLLCOMM_MAP_STATUS:
		return map_own_page(vma, domain->status);
	case COLLCOMM_MAP_MARKS:
		return map_own_page(vma, member->marks);
	case COLLCOMM_MAP_MEMORY:
		return map_memory(domain, vma, 0);
	case COLLCOMM_MAP_ALL_MARKS:
		return map_all_marks(domain, vma);
	default:
		return map_window(member, vma, offset);
	}
}
