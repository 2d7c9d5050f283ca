bench_dep = declare_dependency(
  link_with: static_library('bench', 'bench.c', include_directories: root_include),
  include_directories: root_include)
