ctrlctl_sources = files(
  'ctrlctl/check.c',
  'ctrlctl/command.c',
  'ctrlctl/csv_output.c',
  'ctrlctl/export.c',
  'ctrlctl/live.c',
  'ctrlctl/main.c',
  'ctrlctl/reload.c',
  'ctrlctl/replay.c',
  'ctrlctl/report.c',
  'ctrlctl/sim.c',
  'ctrlctl/sim_output.c',
  'ctrlctl/requests.c',
  'ctrlctl/status.c',
  'ctrlctl/train.c',
  'ctrlctl/verdict.c',
  'ctrlctl/watch.c',
  'ctrlctl/watch_table.c',
)

ctrlctl = executable('ctrlctl', ctrlctl_sources, dependencies: [recording_dep, ipc_dep], install: true)

subdir('manual')
subdir('tour')

if not get_option('tests').disabled()
  subdir('bench')
endif
