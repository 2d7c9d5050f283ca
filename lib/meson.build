plugin_header_dep = declare_dependency(
  include_directories: include_directories('../plugins/include'))

core_sources = files(
  'base/error.c',
)

core_deps = [math_dep, jansson_dep, plugin_header_dep]
core_dep = declare_dependency(
  link_with: static_library('core', core_sources,
    include_directories: root_include, dependencies: core_deps, pic: true),
  include_directories: root_include,
  dependencies: core_deps)
