#include "varinorm/base/system.h"

#include <algorithm>
#include <clocale>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif
#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace varinorm {
namespace {

// The numbers at the start of a file. A word such as "max" ends them.
struct Numbers {
  explicit Numbers(const std::filesystem::path& path) { std::ifstream(path) >> first >> second; }
  double first = 0, second = 0;
};

// The least positive limit(folder) over this process's control groups and their ancestors. Version
// 2 has one tree, and version 1 one for each controller.
template <class Limit>
double least_group_limit(const std::string& controller, const Limit& limit) {
  double least = INFINITY;
  const auto climb = [&](std::filesystem::path folder, const std::filesystem::path& group) {
    for (const auto& name : std::filesystem::path(".") / group.relative_path()) {
      if (const double found = limit(folder /= name); found > 0) least = std::min(least, found);
    }
  };
  std::string unified, own;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // id:controllers:group
    const auto first = line.find(':') + 1, second = line.find(':', first);
    if (second == first) unified = line.substr(second + 1);
    std::istringstream names(line.substr(first, second - first));
    for (std::string name; std::getline(names, name, ',');) {
      if (name == controller) own = line.substr(second + 1);
    }
  }
  climb("/sys/fs/cgroup", unified);
  climb(std::filesystem::path("/sys/fs/cgroup") / controller, own);
  return least;
}

}  // namespace

int usable_cores() {
  double cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  const double quota = least_group_limit("cpu", [](const std::filesystem::path& folder) {
    if (const Numbers both(folder / "cpu.max"); both.second > 0) return both.first / both.second;
    return Numbers(folder / "cpu.cfs_quota_us").first / Numbers(folder / "cpu.cfs_period_us").first;
  });
  // Workers spin, so a share of a core would only get them throttled.
  return static_cast<int>(std::max(std::min(cores, quota), 1.0));
}

double usable_bytes() {
#ifdef _WIN32
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  const auto bytes = static_cast<double>(status.ullTotalPhys);
#else
  const double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGE_SIZE));
#endif
  return std::min(bytes, least_group_limit("memory", [](const std::filesystem::path& folder) {
                    return std::max(Numbers(folder / "memory.max").first,
                                    Numbers(folder / "memory.limit_in_bytes").first);
                  }));
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::uintptr_t kPage = 4096;
  if (bytes < (1 << 21)) return;
  const auto start = (reinterpret_cast<std::uintptr_t>(data) + kPage) & ~(kPage - 1);
  madvise(reinterpret_cast<void*>(start), bytes - kPage, MADV_HUGEPAGE);
#endif
}

void after_fork([[maybe_unused]] void (*handler)()) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, handler);
#endif
}

std::from_chars_result read_double(const char* first, const char* last, double& value) {
#ifdef __cpp_lib_to_chars
  return std::from_chars(first, last, value);
#else
  // In the C locale, whatever the program's is.
  const auto in_number = [](char c) { return c != 0 && std::strchr("0123456789+-.eE", c); };
  const std::string text(first, std::find_if_not(first, last, in_number));
  char* end = nullptr;
#ifdef _WIN32
  static const _locale_t plain = _create_locale(LC_ALL, "C");
  const double read = _strtod_l(text.c_str(), &end, plain);
#else
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  const double read = strtod_l(text.c_str(), &end, plain);
#endif
  if (end == text.c_str() || text[0] == '+') return {first, std::errc::invalid_argument};
  last = first + (end - text.c_str());
  if (std::isinf(read)) return {last, std::errc::result_out_of_range};
  value = read;
  return {last, std::errc{}};
#endif
}

}  // namespace varinorm
