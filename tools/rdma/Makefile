# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
#   make [O=DIR] [all | tests | clean]
#   make install [PREFIX=/usr/local] [DESTDIR=]
#   make deb
#
# make cannot put a space in a target's name, so the rules are in build.mk. It
# runs in $(O), where src is a link to the source tree, and uses relative paths.

O ?= build

quote = '$(subst ','\'',$(1))'

.PHONY: all tests install deb clean in-build-dir

all tests install deb clean: in-build-dir
	@:

in-build-dir:
	@mkdir -p $(call quote,$(O))
	@ln -sfT $(call quote,$(CURDIR)/../..) $(call quote,$(O)/src)
	@$(MAKE) --no-print-directory -C $(call quote,$(O)) \
		-f src/tools/rdma/build.mk $(MAKECMDGOALS)
