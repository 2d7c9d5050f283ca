ctrlctl_sources = files(
  'ctrlctl/command.c',
  'ctrlctl/main.c',
)

ctrlctl = executable('ctrlctl', ctrlctl_sources, dependencies: [core_dep], install: true)

if not get_option('tests').disabled()
  subdir('bench')
endif
