install_headers('plugin.h', subdir: 'ctrld')

# So that `ctrlctl new plugin` finds it from a build folder as it does from an install.
configure_file(input: 'plugin.h', output: 'plugin.h', copy: true)
