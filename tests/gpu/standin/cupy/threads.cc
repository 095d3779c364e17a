// Runs a kernel's threads on the host. Those that meet are coroutines: a warp runs as far as it can,
// up to the next barrier, before another one moves. So only a barrier orders two warps.
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

struct Index { unsigned x; };
Index blockIdx, blockDim, threadIdx;

enum Order { INDEPENDENT = 0, FORWARDS = 1, BACKWARDS = -1 };
enum Stop { EXCHANGE, BARRIER, EXIT };
constexpr int WARP = 32, MOST = 1024, STACK = 256 << 10;
static struct { jmp_buf resume; bool exists; Stop stop; int turn; long offered[2]; } threads[MOST];
static jmp_buf scheduler;
static void (*kernel)(void*), *arguments;

static void pause_at(Stop stop) {
  auto& self = threads[threadIdx.x];
  self.stop = stop;
  if (!_setjmp(self.resume)) _longjmp(scheduler, 1);
}

extern "C" void __syncthreads() { pause_at(BARRIER); }

extern "C" long exchange_bits(long bits, int mask) {
  int turn = threads[threadIdx.x].turn ^= 1;  // a neighbour may be one exchange ahead
  threads[threadIdx.x].offered[turn] = bits;
  pause_at(EXCHANGE);
  return threads[threadIdx.x ^ mask].offered[turn];
}

static void serve() {
  for (;; pause_at(EXIT)) kernel(arguments);
}

static Stop advance(int thread) {
  auto& self = threads[threadIdx.x = thread];
  if (_setjmp(scheduler)) return threads[threadIdx.x].stop;
  if (self.exists) _longjmp(self.resume, 1);
  self.exists = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {malloc(STACK), 0, STACK};
  makecontext(&start, serve, 0);
  setcontext(&start);
  abort();
}

static int nth(int n, int count, int order) { return order == FORWARDS ? n : count - 1 - n; }

// Up to the next barrier. False if the threads do not all stop at the same kind of place.
static bool advance_block(int order, Stop& reached) {
  for (int n = 0, warps = blockDim.x / WARP; n < warps; n++) {
    int first = nth(n, warps, order) * WARP;
    Stop stop;
    do {
      stop = advance(first + nth(0, WARP, order));
      for (int lane = 1; lane < WARP; lane++)
        if (advance(first + nth(lane, WARP, order)) != stop) return false;
    } while (stop == EXCHANGE);
    if (n && stop != reached) return false;
    reached = stop;
  }
  return true;
}

extern "C" const char* run_threads(long blocks, long count, int order, void (*f)(void*), void* x) {
  blockDim.x = count, kernel = f, arguments = x;
  for (long n = 0; n < blocks; n++) {
    blockIdx.x = nth(n, blocks, order);
    if (order == INDEPENDENT) {  // backwards, so that a kernel that counts on their order fails
      for (long thread = count; thread-- > 0;) threadIdx.x = thread, kernel(arguments);
      continue;
    }
    for (Stop reached = BARRIER; reached == BARRIER;) {
      if (advance_block(order, reached)) continue;
      for (auto& thread : threads) thread.exists = false, thread.turn = 0;
      return "some threads miss a barrier or an exchange that others reach";
    }
  }
  return nullptr;
}
