project('ctrld', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true', 'libdir=lib',
  ])

cc = meson.get_compiler('c')
plugin_dir = get_option('libdir') / 'ctrld'
doc_dir = get_option('datadir') / 'doc' / 'ctrld'

add_project_arguments(
  '-D_GNU_SOURCE', '-fvisibility=hidden', '-fno-math-errno', '-fopenmp-simd',
  '-ffunction-sections', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-DCTRLD_VERSION="@0@"'.format(meson.project_version()),
  language: 'c')
# GCC takes any array that a loop over a rig's signals fills for one that may be empty.
add_project_arguments(cc.get_supported_arguments('-Wno-maybe-uninitialized'), language: 'c')
# Symbols are bound at start: a first call must not run the dynamic linker inside a tick.
add_project_link_arguments('-Wl,-z,now', '-Wl,--gc-sections', language: 'c')

root_include = include_directories('.')
math_dep = cc.find_library('m')
threads_dep = dependency('threads')
jansson_dep = dependency('jansson')

subdir('lib')
subdir('ipc')
subdir('plugins')
subdir('daemon')
subdir('tools')
subdir('config')
subdir('systemd')
subdir('tests')
if get_option('fuzz')
  subdir('tests/fuzz')
endif
