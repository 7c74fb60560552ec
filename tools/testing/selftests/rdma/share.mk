# SPDX-License-Identifier: GPL-2.0
# The tests of shared PDs and MRs. They need libibverbs, librdmacm and libmnl.

# lib.mk comes after this file, too late to set these for the rules below.
.DEFAULT_GOAL := all
OUTPUT ?= $(CURDIR)

share_root := ../../../..
share_verbs := $(share_root)/tools/rdma/verbs
share_tests := $(basename $(wildcard share_*_test.c))
share_objs := $(patsubst lib/%.c,$(OUTPUT)/share_lib_%.o,$(wildcard lib/*.c)) \
	$(patsubst $(share_verbs)/%.c,$(OUTPUT)/share_verbs_%.o,$(wildcard $(share_verbs)/*.c))
share_headers := $(wildcard *.h lib/*.h $(share_verbs)/*.h) \
	$(share_root)/tools/rdma/include/rdma-share/verbs.h \
	$(share_root)/include/uapi/rdma/ib_user_share.h

TEST_GEN_PROGS += $(share_tests)
EXTRA_CLEAN += $(share_objs) $(OUTPUT)/share.a

CFLAGS += -Wall -Wextra -pthread
CFLAGS += -I$(share_root)/tools/rdma -I$(share_root)/tools/rdma/include
CFLAGS += -idirafter $(share_root)/include/uapi
CFLAGS += -include $(share_root)/include/uapi/rdma/ib_user_ioctl_cmds.h
LDLIBS += -Wl,--as-needed -lrdmacm -libverbs -lmnl

$(OUTPUT)/share_lib_%.o: lib/%.c $(share_headers)
	$(call msg,CC,,$@)
	$(Q)$(CC) $(CFLAGS) -O2 -c $< -o $@

$(OUTPUT)/share_verbs_%.o: $(share_verbs)/%.c $(share_headers)
	$(call msg,CC,,$@)
	$(Q)$(CC) $(CFLAGS) -O2 -c $< -o $@

$(OUTPUT)/share.a: $(share_objs)
	$(call msg,AR,,$@)
	$(Q)$(RM) $@ && $(AR) rcs $@ $^

# The macros of kselftest_harness.h set off these two warnings.
$(addprefix $(OUTPUT)/,$(share_tests)): private CFLAGS += -Wno-sign-compare -Wno-unused-parameter
$(addprefix $(OUTPUT)/,$(share_tests)): $(OUTPUT)/share.a

# The same requests from a 32-bit caller. This needs a 32-bit libc and no more.
ifneq ($(filter x86 x86_64,$(or $(ARCH),$(shell uname -m))),)
TEST_GEN_PROGS += share_abi_test_32

$(OUTPUT)/share_abi_test_32: CFLAGS += -m32 -Wno-sign-compare -Wno-unused-parameter -Wno-pointer-to-int-cast
$(OUTPUT)/share_abi_test_32: share_abi_test.c lib/raw.c lib/util.c $(share_headers)
	$(call msg,CC,,$@)
	$(Q)$(CC) $(CFLAGS) $(filter %.c,$^) -o $@
endif
