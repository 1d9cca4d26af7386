// Seccomp filters for tests and their subjects.

#ifndef TESTS_CONFINEMENT_FILTERS_H_
#define TESTS_CONFINEMENT_FILTERS_H_

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "tests/harness/subject.h"

namespace heapsift::subject {

// It uses no heap, so that a filter can precede a process's first sample.
class Filter {
 public:
  explicit Filter(uint32_t otherwise) { End(otherwise); }

  Filter& On(std::initializer_list<uint32_t> calls, uint32_t verdict) {
    const uint32_t otherwise = code_[--size_].k;
    for (const uint32_t call : calls) {
      code_[size_++] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1);
      End(verdict);
    }
    End(otherwise);
    return *this;
  }

  // For a call whose second argument lies in a range; it is otherwise allowed.
  Filter& OnCommands(uint32_t call, uint32_t first, uint32_t last,
                     uint32_t verdict) {
    const uint32_t otherwise = code_[--size_].k;
    code_[size_++] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 5);
    code_[size_++] =
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1]));
    code_[size_++] = BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first, 0, 2);
    code_[size_++] = BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last, 1, 0);
    End(verdict);
    End(SECCOMP_RET_ALLOW);
    End(otherwise);
    return *this;
  }

  // Also gives up privileges, as the kernel demands.
  const sock_fprog* Program() {
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    program_ = {size_, code_};
    return &program_;
  }

  void Install() {
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, Program()) == 0);
  }

 private:
  void End(uint32_t verdict) {
    code_[size_++] = BPF_STMT(BPF_RET | BPF_K, verdict);
  }

  sock_filter code_[128] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  uint16_t size_ = 1;
  sock_fprog program_ = {};
};

}  // namespace heapsift::subject

#endif  // TESTS_CONFINEMENT_FILTERS_H_
