# SPDX-License-Identifier: GPL-2.0-only
# Names and messages that a release wrote into baselines and lists, with what stands for them now.
#
# checks: an old check or case, and a list of its names today. Cases keep their parameters.
# reworded: for the checks of these old names, a symptom as it was and as it is. Each # is a number.
#   A bound that was only added or tightened ("expected at least #", "# to #") needs no entry.
checks: {}
reworded: []
