#pragma once

#ifdef __x86_64__
#include <cpuid.h>
#endif

// The highest vector level that this CPU and its operating system can run.
inline const char* highest_cpu_level() {
#ifdef __x86_64__
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_FMA)) return "baseline";
  __asm__ volatile("xgetbv"
                   : "=a"(saved), "=d"(d)
                   : "c"(0));  // the registers that the system saves
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) && has(saved, 0x06) &&
      has(b, bit_AVX2 | bit_BMI | bit_BMI2)) {
    const unsigned wide = bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW | bit_AVX512CD;
    return has(saved, 0xe0) && has(b, wide) ? "v4" : "v3";
  }
#endif
  return "baseline";
}
