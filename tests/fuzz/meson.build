fuzz_targets = {'artefact': [], 'expression': [], 'protocol': [ipc_dep], 'rig': []}

foreach name, extra : fuzz_targets
  executable('fuzz_' + name, name + '.c',
    dependencies: [core_dep] + extra, link_args: '-fsanitize=fuzzer')
endforeach
