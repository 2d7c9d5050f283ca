subdir('include/ctrld')

plugin_sources = {
  'formula': files('controllers/formula/formula.c'),
  'koopman': files('controllers/koopman/bounds.c', 'controllers/koopman/koopman.c',
    'controllers/koopman/predictor.c', 'controllers/koopman/settings.c'),
  'lqr': files('controllers/lqr/lqr.c'),
  'pid': files('controllers/pid/pid.c'),
  'qpolicy': files('controllers/qpolicy/qpolicy.c'),
  'sim': files('plants/sim/sampled.c', 'plants/sim/settings.c', 'plants/sim/sim.c'),
}

plugins = []
foreach name, sources : plugin_sources
  plugins += shared_module(name, sources,
    name_prefix: '', dependencies: core_dep, install: true, install_dir: plugin_dir)
endforeach

# Built as a user's plugin is, on the public header alone, and not installed.
subdir('template')
