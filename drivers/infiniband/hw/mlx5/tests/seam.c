// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Part of mlx5_ib. The parentheses get past the macros of seam.h. */
#include <kunit/static_stub.h>
#include "seam.h"

int mlx5_ib_seam_exec(struct mlx5_core_dev *dev, void *in, int inlen, void *out,
		      int outlen)
{
	KUNIT_STATIC_STUB_REDIRECT(mlx5_ib_seam_exec, dev, in, inlen, out,
				   outlen);
	return (mlx5_cmd_exec)(dev, in, inlen, out, outlen);
}
EXPORT_SYMBOL_IF_KUNIT(mlx5_ib_seam_exec);

int mlx5_ib_seam_create_mkey(struct mlx5_core_dev *dev, u32 *mkey, u32 *in,
			     int inlen)
{
	KUNIT_STATIC_STUB_REDIRECT(mlx5_ib_seam_create_mkey, dev, mkey, in,
				   inlen);
	return (mlx5_core_create_mkey)(dev, mkey, in, inlen);
}
EXPORT_SYMBOL_IF_KUNIT(mlx5_ib_seam_create_mkey);

int mlx5_ib_seam_destroy_mkey(struct mlx5_core_dev *dev, u32 mkey)
{
	KUNIT_STATIC_STUB_REDIRECT(mlx5_ib_seam_destroy_mkey, dev, mkey);
	return (mlx5_core_destroy_mkey)(dev, mkey);
}
EXPORT_SYMBOL_IF_KUNIT(mlx5_ib_seam_destroy_mkey);
