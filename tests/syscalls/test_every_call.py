"""Each of the kernel's calls is seen by the tap, refused, or unable to change a file's name, content or attributes."""

import pyseccomp

from org_chaos.syscalls.seccomp import REFUSED
from org_chaos.syscalls.table import SYSCALLS

# They need a right that no trial has.
PRIVILEGED = """
acct swapon swapoff quotactl quotactl_fd open_by_handle_at fanotify_init fanotify_mark reboot kexec_load
init_module finit_module delete_module iopl ioperm settimeofday clock_settime clock_adjtime adjtimex vhangup syslog bpf
kexec_file_load sethostname setdomainname lookup_dcookie nfsservctl create_module get_kernel_syms query_module
"""
# They need one too, or a namespace of the program's own. The files behind its mounts are read at the next call.
MOUNTS = (
    "mount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr statmount listmount"
)
# They need a ring, whose making is refused, or only set up and await what `io_submit` is seen to do.
QUEUES = "io_uring_enter io_uring_register io_setup io_destroy io_getevents io_pgetevents io_cancel"
# `sync_file_range` makes nothing safe. A change through a mapping, or a socket's name, is read at the next call.
NEAR_FILES = """
sync_file_range fadvise64 readahead cachestat mprotect pkey_mprotect mremap munmap madvise process_madvise mincore
remap_file_pages process_vm_writev process_vm_readv bind dup dup2 dup3 close_range fchdir fstatfs ustat sysfs umask
execve uselib tee vmsplice pipe pipe2 memfd_create memfd_secret inotify_init inotify_init1 inotify_rm_watch pidfd_getfd
"""
NO_FILES = """
brk mlock mlock2 munlock mlockall munlockall mbind set_mempolicy get_mempolicy set_mempolicy_home_node migrate_pages
move_pages pkey_alloc pkey_free membarrier userfaultfd map_shadow_stack mseal
clone clone3 fork vfork exit exit_group wait4 waitid kill tkill tgkill pidfd_open pidfd_send_signal process_mrelease
unshare setns ptrace kcmp prctl arch_prctl personality seccomp modify_ldt set_thread_area get_thread_area rseq
set_tid_address set_robust_list get_robust_list restart_syscall uretprobe
rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo rt_sigsuspend
sigaltstack pause signalfd signalfd4 eventfd eventfd2 futex futex_waitv futex_wake futex_wait futex_requeue
alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create
timerfd_settime timerfd_gettime time times gettimeofday clock_gettime clock_getres
epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 epoll_ctl_old epoll_wait_old
socket socketpair listen accept accept4 shutdown recvfrom recvmsg recvmmsg getsockname getpeername setsockopt getsockopt
shmget shmat shmctl shmdt semget semop semctl semtimedop msgget msgsnd msgrcv msgctl
mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr
getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp getpgid getsid getcpu
setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups setpgid setsid capget capset
getrlimit setrlimit prlimit64 getrusage getpriority setpriority ioprio_get ioprio_set sched_yield sched_setparam
sched_getparam sched_setscheduler sched_getscheduler sched_get_priority_max sched_get_priority_min sched_rr_get_interval
sched_setaffinity sched_getaffinity sched_setattr sched_getattr uname sysinfo getrandom perf_event_open _sysctl
add_key request_key keyctl landlock_create_ruleset landlock_add_rule landlock_restrict_self
lsm_get_self_attr lsm_set_self_attr lsm_list_modules getpmsg putpmsg afs_syscall tuxcall security vserver
"""
HARMLESS = " ".join([PRIVILEGED, MOUNTS, QUEUES, NEAR_FILES, NO_FILES]).split()


def kernel_calls():
    for number in range(1024):
        try:
            yield pyseccomp.resolve_syscall(pyseccomp.Arch.X86_64, number).decode()
        except (ValueError, OSError):
            continue


def test_each_call_is_seen_refused_or_harmless():
    known = [*SYSCALLS, *REFUSED, *HARMLESS]
    calls = set(kernel_calls())
    assert len(calls) > 350
    assert calls - set(known) == set()
    assert len(known) == len(set(known))
