// The source of the IR in this folder. It needs no CUDA header. Each file was made here, by that release of clang:
//
//   CUDA="-x cuda --cuda-device-only --cuda-gpu-arch=sm_75 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx64"
//   clang-14 $CUDA -emit-llvm -O2 -S kernels.cu -o typed.ll
//   clang-14 $CUDA -emit-llvm -O0 -c -gline-tables-only -fdebug-compilation-dir=. kernels.cu -o unoptimised.bc
//   clang-19 $CUDA -emit-llvm -O2 -S kernels.cu -o opaque.ll

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define THREAD(axis) __nvvm_read_ptx_sreg_tid_##axis()
#define BLOCK(axis) __nvvm_read_ptx_sreg_ctaid_##axis()
#define WIDTH(axis) __nvvm_read_ptx_sreg_ntid_##axis()
#define INDEX(axis) (BLOCK(axis) * WIDTH(axis) + THREAD(axis))

extern "C" DEVICE float __nv_expf(float);
extern "C" DEVICE double __nv_sin(double);

struct Line {
    double slope;
    int shift;
};

KERNEL wave(int n, Line line, const double* x, double* y) {
    int i = INDEX(x);
    if (i >= n) return;
    y[i] = __nv_sin(line.slope * x[i]) + line.shift;
}

KERNEL transpose(int rows, int columns, const float* from, float* to) {
    static SHARED float tile[8][9];
    int row = INDEX(y), column = INDEX(x);
    if (row < rows && column < columns) tile[THREAD(y)][THREAD(x)] = from[row * columns + column];
    __syncthreads();
    row = BLOCK(y) * 8 + THREAD(x), column = BLOCK(x) * 8 + THREAD(y);
    if (row < rows && column < columns) to[column * rows + row] = tile[THREAD(x)][THREAD(y)];
}

static DEVICE float warp_sum(float value) {
    for (int step = 16; step; step /= 2) value += __nvvm_shfl_sync_bfly_f32(~0u, value, step, 31);
    return value;
}

// A warp for each row.
KERNEL softmax(int columns, const float* x, float* y) {
    x += BLOCK(x) * columns, y += BLOCK(x) * columns;
    float sum = 0;
    for (int i = THREAD(x); i < columns; i += 32) sum += y[i] = __nv_expf(x[i]);
    sum = warp_sum(sum);
    for (int i = THREAD(x); i < columns; i += 32) y[i] /= sum;
}

// Each block sorts its part, in dynamic shared memory.
KERNEL bitonic(int* keys) {
    extern SHARED int held[];
    int i = THREAD(x);
    held[i] = keys[INDEX(x)];
    for (int run = 2; run <= WIDTH(x); run *= 2) {
        for (int gap = run / 2; gap; gap /= 2) {
            __syncthreads();
            int mine = held[i], theirs = held[i ^ gap];
            __syncthreads();
            bool wants_less = !(i & run) == !(i & gap);
            held[i] = (mine < theirs) == wants_less ? mine : theirs;
        }
    }
    keys[INDEX(x)] = held[i];
}

// Keeps the positive values, with one atomic addition for each warp.
KERNEL compact(int n, const int* x, int* kept, int* count) {
    int i = INDEX(x), lane = THREAD(x) % 32, start = 0;
    bool keeps = i < n && x[i] > 0;
    unsigned keepers = __nvvm_vote_ballot_sync(~0u, keeps);
    if (lane == 0) start = __nvvm_atom_add_gen_i(count, __builtin_popcount(keepers));
    start = __nvvm_shfl_sync_idx_i32(~0u, start, 0, 31);
    if (keeps) kept[start + __builtin_popcount(keepers & ((1u << lane) - 1))] = x[i];
}

static __attribute__((constant)) float weights[3] = {0.25f, 0.5f, 0.25f};

// Along the first axis of a cube.
KERNEL smooth(int n, const float* from, float* to) {
    int x = INDEX(x), y = INDEX(y), z = INDEX(z);
    if (x >= n || y >= n || z >= n - 2) return;
    float sum = 0;
    for (int k = 0; k < 3; k++) sum += weights[k] * from[((z + k) * n + y) * n + x];
    to[(z * n + y) * n + x] = sum;
}
