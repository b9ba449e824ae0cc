// SPDX-License-Identifier: MIT
/* Has the kernel compile a BPF program named "probe", and run it. */
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	static const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	static const char packet[64];
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = 2,
				       .prog_name = "probe" };
	static union bpf_attr run;

	load.insns = (unsigned long)code;
	load.license = (unsigned long)"GPL";
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (unsigned long)packet;
	run.test.data_size_in = sizeof(packet);
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) != 0;
}
