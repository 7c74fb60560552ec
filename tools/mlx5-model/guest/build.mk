# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Included by tools/rdma/build.mk, whose tests, demo and benchmarks use the model.

obj/model/%.o: $(MODEL)/guest/%.c $(S)/build.mk
	$(compile)

bin/mlx5-model-ctl: obj/model/ctl.o $(MODEL_CLIENT) obj/helpers.a
	$(call show,LD)
	$(Q)$(LINK) $^

tests: bin/mlx5-model-ctl
