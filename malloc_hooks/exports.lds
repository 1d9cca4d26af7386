/* Unversioned, so that they stand in for any version of glibc's. */
{
  global:
    malloc; free; calloc; realloc; reallocarray;
    memalign; aligned_alloc; posix_memalign; valloc; pvalloc;
    malloc_usable_size; cfree; free_sized; free_aligned_sized;
    strdup; strndup; wcsdup; realpath;
    __libc_*; __posix_memalign;
    _Znwm*; _Znam*; _ZdlPv*; _ZdaPv*;
    heapsift_*;
    sigaction; signal; __sysv_signal;
    _Fork; _exit; _Exit; setsid; daemon; exec*; fexecve; posix_spawn*;
    mmap; mmap64; mprotect; mremap; munmap; sbrk;
    pthread_create; pthread_detach; pthread_*join*; pthread_setname_np;
    prctl; syscall; chroot; pivot_root;
    /* libheapsift_jemalloc.so */
    *allocx;
    /* libheapsift_tcmalloc.so */
    tc_*; mallinfo*; malloc_*; HeapProfiler*; IsHeapProfilerRunning;
    GetHeapProfile;
  local:
    *;
};
