cmocka_dep = dependency('cmocka', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

test_environment = {
  'CTRLD_SOURCE': meson.project_source_root(),
  'CTRLD_BUILD': meson.project_build_root(),
  'PYTHONDONTWRITEBYTECODE': '1',
  'OPENBLAS_NUM_THREADS': '1',
}

trial_dep = declare_dependency(
  link_with: static_library('trial', 'support/trial.c', dependencies: [core_dep, cmocka_dep]))

# unit/test_NAME.c, with what it needs beyond lib/.
unit_tests = {
  'client': [ipc_dep],
  'conjugate': [],
  'csv': [],
  'dob': [],
  'dynamics': [],
  'estimator': [],
  'estimator_bound': [],
  'expression': [],
  'filter': [trial_dep],
  'grid': [],
  'koopman': [],
  'mpc': [mpc_cases_dep],
  'pid': [],
  'planes': [],
  'protocol': [ipc_dep],
  'ring_threads': [ipc_dep, threads_dep],
  'qp': [mpc_cases_dep],
  'recording': [recording_dep],
  'replay': [recording_dep],
  'rings': [ipc_dep],
  'safetensors': [],
  'table': [recording_dep],
  'tick': [trial_dep],
  'trace': [],
  'tube': [trial_dep],
}

mpfi_dep = cc.find_library('mpfi', required: get_option('tests'))
if mpfi_dep.found()
  unit_tests += {'interval': [mpfi_dep, cc.find_library('mpfr')]}
endif

foreach name, extra : unit_tests
  test(name, executable('test_' + name, 'unit/test_@0@.c'.format(name),
      dependencies: [core_dep, cmocka_dep] + extra),
    env: test_environment, suite: 'unit', timeout: 240)
endforeach

executable('matrix_probe', 'system/matrix_probe.c', dependencies: core_dep)

# Each system/test_NAME.py that is there when the build is configured. Debian's packages of NumPy
# and pytest are for Debian's own Python.
python = find_program('/usr/bin/python3', required: get_option('tests'))
if python.found()
  found = run_command('find', 'system', '-name', 'test_*.py', check: true).stdout().split()
  foreach file : found
    test(import('fs').stem(file).substring(5), python,
      args: ['-m', 'pytest', '-q', '-rs', '--tb=short', '-p', 'no:cacheprovider', files(file)],
      env: test_environment, suite: 'system', timeout: 240, priority: 1)
  endforeach
endif
