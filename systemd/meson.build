# systemd and udev look in lib/, whatever the machine's libdir is.
unit_dir = 'lib/systemd/system'

# In a unit, % starts a specifier and a space ends a word.
prefix = get_option('prefix').replace('%', '%%')
configure_file(input: 'ctrld.service.in', output: 'ctrld.service', install_dir: unit_dir,
  configuration: {
    'programs': '@0@'.format(prefix / get_option('bindir')).replace(' ', '\\x20'),
    'bindir': prefix / get_option('bindir'),
    'plugindir': prefix / plugin_dir,
    'docdir': '@0@'.format(prefix / doc_dir).replace(' ', '%%20'),
  })
install_data('ctrld.socket', install_dir: unit_dir)
install_data('ctrld.conf', install_dir: 'lib/sysusers.d')
install_data('60-ctrld.rules', install_dir: 'lib/udev/rules.d')
