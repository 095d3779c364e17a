// What CUDA gives a kernel, for a compiler of host code. `threads.cc` runs the threads.
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define memcpy __builtin_memcpy
#define fma __builtin_fma
#define fmaf __builtin_fmaf
struct Index { unsigned x; };
extern Index blockIdx, blockDim, threadIdx;
extern "C" void __syncthreads();
extern "C" long exchange_bits(long bits, int mask);
extern "C" const char* run_threads(long blocks, long threads, int order, void (*)(void*), void*);

template <class T> static T __shfl_xor_sync(unsigned, T x, int mask) {
  long bits = 0;
  memcpy(&bits, &x, sizeof x);
  bits = exchange_bits(bits, mask);
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class Kernel> static const char* run(long blocks, long threads, int order, Kernel kernel) {
  return run_threads(blocks, threads, order, [](void* it) { (*(Kernel*)it)(); }, &kernel);
}

#define ONE(n) extern "C" double n(double); extern "C" float n##f(float);
#define TWO(n) extern "C" double n(double, double); extern "C" float n##f(float, float);
ONE(fabs) ONE(sqrt) ONE(floor) ONE(ceil) ONE(trunc) ONE(rint) ONE(exp) ONE(expm1) ONE(log)
ONE(log1p) ONE(log2) ONE(log10) ONE(erf) ONE(lgamma) ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos)
ONE(atan) ONE(sinh) ONE(cosh) ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh)
TWO(pow) TWO(hypot) TWO(atan2) TWO(copysign)

template <class T> static T atomicAdd(T* at, T x) { T old = *at; *at += x; return old; }
template <class T> static T atomicMax(T* at, T x) { T old = *at; if (x > old) *at = x; return old; }
template <class T> static T atomicCAS(T* at, T seen, T x) {
  T old = *at; if (old == seen) *at = x; return old;
}
