# SPDX-License-Identifier: GPL-2.0-only
# What a CPU in a target's file can have, and what a check can ask for with its `cpu` marker.
pmu: counters that can be sampled, such as cycles, and that count on every CPU
hybrid: two kinds of core, each with a PMU of its own
exact-counts: counts of instructions and branches that are right to the last one
kinds-of-instruction: x86's counts of each kind of branch, and of loads and stores
topdown: a counter of slots, with the share of each use of them
energy: counters of energy, whose PMU belongs to no single CPU
trace: Intel's Processor Trace, which writes every branch to an AUX ring
ibs: AMD's instruction-based sampling, which stands in for precise records
chained-counters: Arm's counters of 32 bits, two of which make one of 64
long-counters: Arm's counters of 64 bits
pseudo-nmi: a counter's interrupt that comes even where an Arm kernel has turned interrupts off
late-unmask: a driver that starts the counters before it unmasks their interrupt, so that one can be lost
precise: records of the state at the very instruction that was counted
architectural-pebs: precise records in Intel's newest format, which has the shadow stack pointer
adaptive-pebs: precise records in the format before that, with optional groups
fixed-pebs: precise records in a still older format, with one layout
precise-branches: precise records that hold their own branch stack
precise-vectors: precise records that hold the vector registers
branch-stack: a record of the last branches
branch-types: the type of each branch in that record
branch-speculation: whether each branch in that record was speculative
branch-privilege: the privilege level of each branch's target in that record
only-64-bit-branches: that record has nothing of 32-bit code
sample-empties-branches: a driver that empties that record after each sample
debug-stops-branches: a debug exception turns that record off
call-stack: a mode in which that record holds only the calls that have not returned
avx: x86's YMM registers
simd-samples: a PMU driver that samples vectors and SSP, in a kernel with Linux 7.4's register ABI
ibt: indirect branch tracking
shadow-stack: user shadow stacks, which Arm calls guarded control stacks
tsc: a time stamp counter that user space can read, at a known frequency
sve: Arm's Scalable Vector Extension
sme: Arm's Scalable Matrix Extension, with its streaming mode
pauth: Arm's pointer authentication
