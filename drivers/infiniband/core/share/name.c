// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Shares that the first to want them makes, and the others find.
 *
 * The maker claims the name first, and holds no lock while it calls the driver. So
 * only those who want the same name wait for it. If it fails, one of them is next.
 */
#include <linux/wait.h>

#include "name.h"

static DEFINE_SPINLOCK(names_lock);
static struct rb_root names;
static DECLARE_WAIT_QUEUE_HEAD(names_wait);

static struct ib_share_name *to_name(const struct rb_node *node)
{
	return rb_entry_safe(node, struct ib_share_name, node);
}

static int name_compare(struct rb_node *a, const struct rb_node *b)
{
	const u64 *x = to_name(a)->key, *y = to_name(b)->key;

	for (unsigned int i = 0; i < ARRAY_SIZE(to_name(a)->key); i++)
		if (x[i] != y[i])
			return x[i] < y[i] ? -1 : 1;
	return 0;
}

/* Return false if another is making it. */
static bool try_claim(struct ib_share_name *name, struct ib_share **share)
{
	struct ib_share_name *found;
	bool done = true;

	*share = NULL;
	spin_lock(&names_lock);
	found = to_name(rb_find_add(&name->node, &names, name_compare));
	if (found && !found->share) {
		done = false;
	} else if (found && refcount_inc_not_zero(&found->share->holders)) {
		*share = found->share;
	} else if (found) {
		/* It is being destroyed. */
		rb_replace_node(&found->node, &name->node, &names);
		RB_CLEAR_NODE(&found->node);
	}
	spin_unlock(&names_lock);
	return done;
}

/**
 * ib_share_find_or_claim - Take a hold on the share with some name, or the right to make it
 * @name: The caller's own, with that key
 * @timeout: How many jiffies to wait for another maker
 *
 * Return: The share. Or NULL, and the caller must publish or remove @name. Or
 * ERR_PTR(-ETIMEDOUT), or ERR_PTR(-EINTR) if the caller is being killed.
 */
struct ib_share *ib_share_find_or_claim(struct ib_share_name *name, long timeout)
{
	struct ib_share *share;
	long left;

	left = wait_event_killable_timeout(names_wait, try_claim(name, &share), timeout);
	if (left <= 0)
		return ERR_PTR(left ? -EINTR : -ETIMEDOUT);
	return share;
}

/* Let others find @share. Destroying it must remove @name. */
void ib_share_name_publish(struct ib_share_name *name, struct ib_share *share)
{
	spin_lock(&names_lock);
	name->share = share;
	spin_unlock(&names_lock);
	wake_up_all(&names_wait);
}

/* Free the key of a name that was claimed, unless that has been done. */
void ib_share_name_remove(struct ib_share_name *name)
{
	bool unmade = false;

	spin_lock(&names_lock);
	if (!RB_EMPTY_NODE(&name->node)) {
		unmade = !name->share;
		rb_erase(&name->node, &names);
		RB_CLEAR_NODE(&name->node);
	}
	spin_unlock(&names_lock);
	if (unmade)
		wake_up_all(&names_wait);
}
