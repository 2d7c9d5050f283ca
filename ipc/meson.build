ipc_sources = files(
  'address.c',
  'message.c',
  'segment.c',
  'setpoint_ring.c',
  'state_ring.c',
)

ipc_include = [root_include, include_directories('include')]
ipc_library = static_library('ipc', ipc_sources,
  include_directories: ipc_include, dependencies: jansson_dep, pic: true)

# Both sides of the rings and of the protocol, linked statically.
ipc_dep = declare_dependency(
  link_with: ipc_library, include_directories: ipc_include, dependencies: jansson_dep)
