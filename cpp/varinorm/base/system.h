// All that differs between Linux, macOS and Windows.
#pragma once

#include <charconv>
#include <cstddef>

namespace varinorm {

// Both heed a container's limits.
int usable_cores();
double usable_bytes();

// Huge pages, where an array is large enough to gain from them. Ask before it is first written.
void prefer_huge_pages(void* data, std::size_t bytes);

// Has the child of every later fork call this first.
void after_fork(void (*handler)());

// std::from_chars, which not every standard library has for doubles.
std::from_chars_result read_double(const char* first, const char* last, double& value);

}  // namespace varinorm
