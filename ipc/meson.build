ipc_sources = files(
  'address.c',
  'client_samples.c',
  'client_setpoints.c',
  'client_trajectory.c',
  'connection.c',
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

# The same objects; only what client.h declares is visible.
libctrld = shared_library('ctrld', link_whole: ipc_library, dependencies: jansson_dep,
  version: meson.project_version(), soversion: 0, install: true)
install_headers('include/ctrld/client.h', subdir: 'ctrld')

# The dynamic linker may not look under another prefix.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}']

# Named by flags, so that users of the shared library do not need jansson's development files.
import('pkgconfig').generate(name: 'ctrld', description: 'Client library for the ctrld daemon',
  libraries: ['-L${libdir}', '-lctrld'] + run_path)

subdir('python/ctrld')
