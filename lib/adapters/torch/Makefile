# SPDX-License-Identifier: MIT
# Included by the top Makefile.
