cmocka_dep = dependency('cmocka', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

# unit/test_NAME.c, with what it needs beyond lib/.
unit_tests = {
  'client': [ipc_dep],
  'protocol': [ipc_dep],
  'rings': [ipc_dep],
}

foreach name, extra : unit_tests
  test(name, executable('test_' + name, 'unit/test_@0@.c'.format(name),
      dependencies: [core_dep, cmocka_dep] + extra),
    env: {'CTRLD_SOURCE': meson.project_source_root(), 'CTRLD_BUILD': meson.project_build_root()},
    suite: 'unit', timeout: 240)
endforeach
