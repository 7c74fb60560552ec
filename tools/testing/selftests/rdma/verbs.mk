# SPDX-License-Identifier: GPL-2.0
# Builds each *_test.c against the helpers in lib/. Include it after lib.mk.

# $(call verbs_links,HEADERS,EXPRESSION,FLAGS) is "y" if such a program links.
verbs_links = $(shell echo 'int main(void) { return !$(2); }' | \
	$(CC) $(CFLAGS) $(LDFLAGS) $(addprefix -include ,$(1)) -x c - $(3) -o /dev/null \
	2>/dev/null && echo y)

verbs_libs := -lrdmacm -libverbs -lmnl
verbs_objs := $(patsubst lib/%.c,$(OUTPUT)/lib_%.o,$(wildcard lib/*.c))
verbs_headers := $(wildcard *.h lib/*.h)

CFLAGS += -Wall -Wextra -pthread $(KHDR_INCLUDES) -idirafter $(top_srcdir)/include/uapi
# The tree's method ids are newer than the system's, and need no "make headers".
CFLAGS += $(addprefix -include ,$(wildcard $(top_srcdir)/include/uapi/rdma/ib_user_ioctl_cmds.h))
LDLIBS += -Wl,--as-needed $(verbs_libs)

ifeq ($(shell grep -l FIXTURE_TEARDOWN_PARENT ../kselftest_harness.h),)
$(warning Leaving out the tests that need a harness with FIXTURE_TEARDOWN_PARENT)
else ifeq ($(call verbs_links,rdma/rdma_cma.h libmnl/libmnl.h,ibv_import_pd(0, 0),$(verbs_libs)),y)
verbs_tests := $(patsubst %.c,$(OUTPUT)/%,$(wildcard *_test.c))
else
$(warning Leaving out the tests that need libibverbs, librdmacm and libmnl)
endif

# An *_abi_test.c needs only libc, and is also built as a 32-bit program.
verbs_abi := $(wildcard *_abi_test.c)
ifneq ($(and $(verbs_tests),$(verbs_abi),$(filter x86_64-%,$(shell $(CC) -dumpmachine))),)
ifeq ($(call verbs_links,errno.h,errno,-m32),y)
verbs_tests_32 := $(patsubst %.c,$(OUTPUT)/%_32,$(verbs_abi))
else
$(warning Leaving out the tests that need a 32-bit libc)
endif
endif

TEST_GEN_PROGS += $(verbs_tests) $(verbs_tests_32)
EXTRA_CLEAN += $(verbs_objs) $(OUTPUT)/lib.a
all: $(verbs_tests) $(verbs_tests_32)

$(OUTPUT)/lib_%.o: lib/%.c $(verbs_headers)
	$(call msg,CC,,$@)
	$(Q)$(CC) $(CFLAGS) -O2 -c $< -o $@

$(OUTPUT)/lib.a: $(verbs_objs)
	$(call msg,AR,,$@)
	$(Q)$(RM) $@ && $(AR) rcs $@ $^

# The macros of kselftest_harness.h set off these warnings.
$(verbs_tests) $(verbs_tests_32): private CFLAGS += -Wno-sign-compare -Wno-unused-parameter
$(verbs_tests_32): CFLAGS += -m32 -Wno-pointer-to-int-cast

$(verbs_tests): $(OUTPUT)/lib.a

$(verbs_tests_32): $(OUTPUT)/%_32: %.c lib/util.c $(wildcard lib/raw*.c) $(verbs_headers)
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) $(filter %.c,$^) -o $@
