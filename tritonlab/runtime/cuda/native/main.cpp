// Runs one launch: `kernel JOB TRACE`. Lays out the memory, and stops a kernel that crashes or never ends.
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "job.h"

namespace tritonlab {

Job* job;
long slots[kMostArguments];
char* arena;
long work;

static char* shared_segment;
static void* last_pc;

void stop(Fault fault, Event culprit, Event witness) {
    close_watch();
    fflush(stdout);
    job->fault = fault, job->culprit = culprit, job->witness = witness;
    job->work = work, job->finished = true;
    _exit(0);
}

void fail_assertion() { stop(Assertion, here(__builtin_return_address(0))); }

void poison_shared() {
    for (int i = 0; i < job->shared_count; ++i)
        memset(shared_segment + job->shared[i].offset, job->poison, job->shared[i].size);
}

static void on_signal(int number) {
    // An empty loop has no block to count, so it shows as CPU time that passes with no work done.
    static long work_at_last_tick = -1, idle_ticks;
    if (number == SIGVTALRM) {
        idle_ticks = work == work_at_last_tick ? idle_ticks + 1 : 0;
        work_at_last_tick = work;
        if (idle_ticks < 4) return;
    }
    Event event = here(last_pc);
    event.offset = number;
    stop(number == SIGVTALRM ? Endless : Signal, event);
}

static void catch_signals() {
    static char stack[1 << 16];
    stack_t alternate = {stack, 0, sizeof stack};
    sigaltstack(&alternate, nullptr);
    struct sigaction action = {};
    action.sa_handler = on_signal, action.sa_flags = SA_ONSTACK | SA_RESTART;
    const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGVTALRM};
    for (int number : numbers) sigaction(number, &action, nullptr);
    itimerval every_quarter_second = {{0, 250000}, {0, 250000}};
    setitimer(ITIMER_VIRTUAL, &every_quarter_second, nullptr);
}

// Each pointer gets the middle of a vast empty range, so that an address always tells where it came from.
static bool map_tensors(int file, char** pointers) {
    const long spacing = 1L << kTensorSpacingBits;
    void* range = mmap(nullptr, (job->tensor_count + 1) * spacing, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) return false;
    arena = static_cast<char*>(range);
    for (int i = 0; i < job->tensor_count; ++i) {
        const Tensor& tensor = job->tensors[i];
        char* storage = arena + i * spacing + spacing / 2;
        int kind = tensor.storage ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        if (tensor.storage_size && mmap(storage, tensor.storage_size, PROT_READ | PROT_WRITE,
                                        kind | MAP_FIXED, file, tensor.storage) == MAP_FAILED)
            return false;
        pointers[i] = storage + tensor.start;
        slots[tensor.slot] = reinterpret_cast<long>(pointers[i]);
    }
    return true;
}

}  // namespace tritonlab

using namespace tritonlab;

// The compiler calls this in each basic block of the student's code, and in constructors that run before main.
extern "C" void __sanitizer_cov_trace_pc() {
    last_pc = __builtin_return_address(0);
    if (job && ++work > job->work_limit) stop(Endless, here(last_pc));
}

int main(int count, char** arguments) {
    struct stat status;
    int file = count == 3 ? open(arguments[1], O_RDWR) : -1;
    if (file < 0 || fstat(file, &status)) return perror("the job file"), 1;
    job = static_cast<Job*>(mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    if (job == MAP_FAILED) return perror("the job file"), 1;
    memcpy(slots, job->slots, sizeof slots);
    static char* pointers[kMostArguments];
    if (!map_tensors(file, pointers)) return perror("address space for the tensors"), 1;
    // The first object listed is this program.
    dl_iterate_phdr([](dl_phdr_info* object, size_t, void*) {
        return shared_segment = static_cast<char*>(object->dlpi_tls_data), 1;
    }, nullptr);
    open_watch(pointers, shared_segment, arguments[2]);
    catch_signals();
    run_grid();
    stop(None);
}
