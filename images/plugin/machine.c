// SPDX-License-Identifier: GPL-2.0-only
/* Registers and memory of the CPU whose callback is running. */
#include <string.h>

#include "plugin.h"

const struct architecture *arch;

static struct {
	GHashTable *handles;
	GByteArray *buffer;
} cpus[MAX_CPUS];

void machine_add_cpu(unsigned int cpu)
{
	GArray *registers = qemu_plugin_get_registers();
	guint i;

	g_assert(cpu < MAX_CPUS);
	cpus[cpu].handles = g_hash_table_new(g_str_hash, g_str_equal);
	cpus[cpu].buffer = g_byte_array_new();
	for (i = 0; i < registers->len; i++) {
		qemu_plugin_reg_descriptor *reg =
			&g_array_index(registers, qemu_plugin_reg_descriptor, i);

		g_hash_table_insert(cpus[cpu].handles, (char *)reg->name, reg->handle);
	}
	g_array_free(registers, true);
}

static uint64_t take_value(GByteArray *buffer)
{
	uint64_t value = 0;

	memcpy(&value, buffer->data, MIN(buffer->len, sizeof(value)));
	return GUINT64_FROM_LE(value);
}

uint64_t read_register(unsigned int cpu, const char *name)
{
	GByteArray *buffer = g_byte_array_set_size(cpus[cpu].buffer, 0);
	void *handle;

	if (!g_hash_table_lookup_extended(cpus[cpu].handles, name, NULL, &handle) ||
	    !qemu_plugin_read_register(handle, buffer))
		return 0;
	return take_value(buffer);
}

bool read_word(unsigned int cpu, uint64_t address, size_t size, uint64_t *value)
{
	GByteArray *buffer = g_byte_array_set_size(cpus[cpu].buffer, 0);

	if (!qemu_plugin_read_memory_vaddr(address, buffer, size))
		return false;
	*value = take_value(buffer);
	return true;
}

uint64_t running_page(unsigned int cpu)
{
	return read_register(cpu, arch->pc_name) / SMALLEST_PAGE * SMALLEST_PAGE;
}

void read_mapped(unsigned int cpu, uint64_t address, size_t size, GByteArray *bytes)
{
	while (size) {
		GByteArray *buffer = g_byte_array_set_size(cpus[cpu].buffer, 0);
		size_t part = MIN(size, SMALLEST_PAGE - address % SMALLEST_PAGE);

		if (is_kernel_address(address) || !qemu_plugin_read_memory_vaddr(address, buffer, part))
			return;
		g_byte_array_append(bytes, buffer->data, part);
		address += part;
		size -= part;
	}
}
