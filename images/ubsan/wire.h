/* SPDX-License-Identifier: GPL-2.0-only */
/* The page that device and host share, little-endian. harness/ubsan/wire.py is the other side. */
#ifndef UBSAN_WIRE_H
#define UBSAN_WIRE_H

#include <stdint.h>

#define OPERANDS	3
#define IMAGE_ID_BYTES	16
#define PORTS		31
/* These are kept for fatal reports, which so have room even when the host has stopped. */
#define FATAL_PORTS	4

struct packet {
	uint64_t pc;
	uint64_t data;
	/* The low and high halves of the first two operands, and the third, which is never wide. */
	uint64_t values[2 * OPERANDS - 1];
	uint8_t kind;
	uint8_t fatal;
	uint8_t zero[6];
};

/* Which program sent a packet, and where its ELF header lies in memory. */
struct image {
	uint64_t base;
	uint8_t id[IMAGE_ID_BYTES];
};

/* Equal flags: the device owns the port. Different: the host does. Each writes only its own. */
struct port {
	struct packet packet;
	struct image image;
	uint32_t ticket;
	uint32_t device_flag;
	uint32_t host_flag;
	uint32_t claimed;	/* among the device's threads; the host ignores it */
	uint8_t unused[24];
};

struct mailbox {
	struct port ports[PORTS];
	/* Reports begun. Those that are neither taken nor withdrawn were lost. */
	uint32_t tickets;
	/* How many pauses one wait may last. */
	uint32_t patience;
	/* Reports given up because another thread had sent their site meanwhile. */
	uint32_t withdrawn;
	uint8_t for_the_host[116];
};

_Static_assert(sizeof(struct packet) == 64, "a packet has 64 bytes");
_Static_assert(sizeof(struct port) == 128, "a port has 128 bytes");
_Static_assert(sizeof(struct mailbox) == 4096, "the mailbox is one page");

#endif
