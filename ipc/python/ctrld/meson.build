package_files = ['__init__.py', 'client.py', 'events.py', 'library.py', 'samples.py', 'py.typed']

# Where Debian's Python looks, under /usr and under /usr/local.
python_folder = 'python3'
system_python = find_program('/usr/bin/python3', required: false)
if get_option('prefix') == '/usr/local' and system_python.found()
  python_version = system_python.version().split('.')
  python_folder = 'python@0@.@1@'.format(python_version[0], python_version[1])
endif
package_dir = 'lib' / python_folder / 'dist-packages' / 'ctrld'

# The package is usable from the build folder too. In each place, library-folder has the way from
# the package to libctrld.
foreach file : package_files
  import('fs').copyfile(file, install: true, install_dir: package_dir)
endforeach
configure_file(output: 'library-folder', capture: true, command: ['echo', '../..'])
install_data(
  configure_file(output: 'installed-library-folder', capture: true,
    command: ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to',
      get_option('prefix') / package_dir, get_option('prefix') / get_option('libdir')]),
  rename: 'library-folder', install_dir: package_dir)
