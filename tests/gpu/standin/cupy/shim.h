// What CUDA gives a kernel, for a compiler of host code. Threads run one after another.
#define __global__
#define __device__
#define memcpy __builtin_memcpy
static struct { unsigned x; } blockIdx, blockDim, threadIdx;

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

// Backwards, so that a kernel that counts on the order of its threads fails.
#define EACH_THREAD \
  blockDim.x = threads; \
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) for (threadIdx.x = threads; threadIdx.x-- > 0;)
