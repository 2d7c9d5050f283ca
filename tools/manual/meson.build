install_subdir('../../docs', install_dir: doc_dir, strip_directory: true)

# These come from the programs' own help, so a cross build that cannot run them has none.
if meson.can_run_host_binaries()
  man_dir = get_option('mandir') / 'man1'
  generate = [import('python').find_installation(), files('generate.py')]
  foreach name, program : {'ctrld': ctrld, 'ctrlctl': ctrlctl}
    custom_target(name + '.1', output: name + '.1', capture: true,
      command: [generate, 'man', program, get_option('prefix') / doc_dir], depends: ctrlctl_fit,
      install: true, install_dir: man_dir)
    custom_target(name + '-completion', output: name, capture: true,
      command: [generate, 'bash', program], depends: ctrlctl_fit,
      install: true, install_dir: get_option('datadir') / 'bash-completion' / 'completions')
  endforeach
endif
