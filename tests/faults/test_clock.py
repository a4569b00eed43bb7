import subprocess
import tomllib

import pytest

from support import doubt, fractures, held, needs, write

BACK = {"kind": "clock", "by": -1e8}
THIS_YEAR = 'grep -q "$(date +%Y)" "$CHAOS_STDOUT"'

WAITS = """
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <sys/time.h>
    #include <sys/timerfd.h>
    #include <time.h>
    #include <unistd.h>

    static struct timespec soon(void) {
        struct timespec at;
        clock_gettime(CLOCK_REALTIME, &at);
        at.tv_nsec += 20000000;
        at.tv_sec += at.tv_nsec / 1000000000;
        at.tv_nsec %= 1000000000;
        return at;
    }

    static int has_come(struct timespec *at) {
        struct timeval now;
        gettimeofday(&now, NULL);
        long late = (now.tv_sec - at->tv_sec) * 1000000 + now.tv_usec + 1 - at->tv_nsec / 1000;
        return 0 <= late && late < 600000000;
    }

    int main(int count, char **words) {
        if (count > 1) {
            time_t now = time(NULL);
            return printf("%s", ctime(&now)) < 0;
        }
        pthread_cond_t never = PTHREAD_COND_INITIALIZER;
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        struct timespec at = soon();
        pthread_mutex_lock(&lock);
        pthread_cond_timedwait(&never, &lock, &at);
        int good = has_come(&at);
        at = soon();
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &at, NULL);
        good += has_come(&at);
        struct itimerspec once = {{0, 0}, soon()};
        long ticks, timer = timerfd_create(CLOCK_REALTIME, 0);
        timerfd_settime(timer, TFD_TIMER_ABSTIME, &once, NULL);
        good += read(timer, &ticks, 8) == 8 && has_come(&once.it_value);
        at = soon();
        for (int turn = 0; turn < 3; turn++) {
            at.tv_nsec += 20000000;
            at.tv_sec += at.tv_nsec / 1000000000;
            at.tv_nsec %= 1000000000;
            clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &at, NULL);
        }
        good += has_come(&at);
        sigset_t all;
        timer_t alarm;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        timer_create(CLOCK_REALTIME, NULL, &alarm);
        once.it_value = at = soon();
        timer_settime(alarm, TIMER_ABSTIME, &once, NULL);
        good += sigwaitinfo(&all, NULL) == SIGALRM && has_come(&at);
        return printf("%d\\n", good) < 0;
    }
"""


def compiled():
    needs("gcc")
    subprocess.run(["gcc", "-static", "-o", "waits", write("waits.c", WAITS)], check=True)


@pytest.mark.parametrize(
    "run",
    ["./waits now", "node -p 'Date()'", "etcd --listen-client-urls http://127.0.0.1:1 2>&1 | grep ^2"],
    ids=["static", "node", "go"],
)
def test_the_clock_of_any_program_is_moved(run):
    compiled() if "waits" in run else needs(run.split()[0])
    [fracture] = fractures({"run": run, "fault": BACK, "check": THIS_YEAR})
    assert fracture.cause == "wall-clock-trusted"


def test_a_wait_until_a_time_of_the_moved_clock_ends_on_time():
    compiled()
    beforehand = {"kind": "clock", "path": "began"}
    held({"run": ": > began; ./waits", "fault": beforehand, "check": 'grep -x 5 "$CHAOS_STDOUT"', "timeout": 20})


def test_a_jump_between_two_readings_spoils_a_duration_unless_the_clock_is_monotonic():
    keys = {"fault": BACK, "check": 'grep -x True "$CHAOS_STDOUT"'}
    run = "python3 -S -c 'from time import {} as now; print(now() <= now())'"
    [fracture] = fractures(keys, run=run.format("time"))
    assert "between two readings" in fracture.title
    assert fractures(tomllib.loads(fracture.replay))[0].trace == fracture.trace
    held(keys, run=run.format("monotonic"))


def test_a_jump_at_a_file_operation_is_found_and_replays():
    run = "began=$(date +%s); : > work; echo $(($(date +%s) - began)) > took"
    [fracture] = fractures({"run": run, "fault": "clock", "check": 'test "$(cat took)" -ge 0'})
    assert fracture.title.startswith("the clock jumps 60 minutes back as it goes to create work")
    assert fractures(tomllib.loads(fracture.replay))[0].trace == fracture.trace


def test_the_clock_of_a_service_jumps_between_two_requests():
    needs("redis-server")
    cli = "redis-cli -p $DB_PORT"
    keys = {"service": {"db": {"start": "redis-server --port $PORT --save ''"}}, "check": 'grep -x v "$CHAOS_STDOUT"'}
    keys["fault"] = {"kind": "clock", "target": "db", "by": 3600}
    [fracture] = fractures(keys, run=f"{cli} set k v ex 600 && {cli} get k")
    assert "before 2nd request to db" in fracture.title
    held(keys, run=f"{cli} set k v ex 6000 && {cli} get k")
    spared = held(keys, run=f"{cli} set k v ex 600 && {cli} get k", fault={"kind": "clock", "by": 3600})
    assert "clock of a service, which takes a `target`" in spared.gaps


def test_a_clock_that_nobody_reads_is_no_evidence():
    assert "reads no clock" in doubt({"run": "echo 1 > f", "fault": "clock", "check": "grep 1 f"})


@pytest.mark.parametrize("confinement", ["landlock"], indirect=True)
def test_a_clock_that_cannot_be_moved_is_no_evidence(confinement):
    assert "Landlock" in doubt({"run": "date", "fault": BACK, "check": THIS_YEAR})
