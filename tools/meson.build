ctrlctl_sources = files(
  'ctrlctl/check.c',
  'ctrlctl/command.c',
  'ctrlctl/csv_output.c',
  'ctrlctl/doctor.c',
  'ctrlctl/doctor_machine.c',
  'ctrlctl/export.c',
  'ctrlctl/fit.c',
  'ctrlctl/live.c',
  'ctrlctl/lttng.c',
  'ctrlctl/main.c',
  'ctrlctl/progress.c',
  'ctrlctl/record.c',
  'ctrlctl/reload.c',
  'ctrlctl/rig.c',
  'ctrlctl/replay.c',
  'ctrlctl/plot.c',
  'ctrlctl/plot_signals.c',
  'ctrlctl/report.c',
  'ctrlctl/sim.c',
  'ctrlctl/sim_output.c',
  'ctrlctl/requests.c',
  'ctrlctl/status.c',
  'ctrlctl/sweep.c',
  'ctrlctl/sweep_plot.c',
  'ctrlctl/sweep_table.c',
  'ctrlctl/top.c',
  'ctrlctl/top_history.c',
  'ctrlctl/top_screen.c',
  'ctrlctl/top_traces.c',
  'ctrlctl/trace.c',
  'ctrlctl/trace_summary.c',
  'ctrlctl/train.c',
  'ctrlctl/verdict.c',
  'ctrlctl/watch.c',
  'ctrlctl/watch_table.c',
)

# `ctrlctl new` carries its two files as lists of bytes, and knows the way to the installed headers.
templates = []
foreach file : files('ctrlctl/template.yaml', '../plugins/template/template.c')
  templates += custom_target(input: file, output: '@PLAINNAME@.bytes', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])
endforeach
headers_from_bindir = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('includedir'), check: true).stdout().strip()
ctrlctl_sources += files('ctrlctl/new.c') + templates
ctrlctl_sources += configure_file(output: 'places.h',
  configuration: {'CTRLD_HEADERS_FROM_BINDIR': '"@0@"'.format(headers_from_bindir)})

ctrlctl = executable('ctrlctl', ctrlctl_sources,
  dependencies: [recording_dep, ipc_dep, dependency('ncursesw')], install: true)

ctrlctl_fit = executable('ctrlctl-fit',
  'ctrlctl/command.c', 'ctrlctl/report.c', 'fit/main.c', 'fit/plot.c', 'fit/request.c',
  dependencies: fitting_dep, install: true)

subdir('manual')
subdir('tour')

if not get_option('tests').disabled()
  subdir('bench')
endif
