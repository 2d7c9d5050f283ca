plugin_header_dep = declare_dependency(
  include_directories: include_directories('../plugins/include'))

core_sources = files(
  'base/error.c',
  'base/file.c',
  'base/suggest.c',
  'chain/act.c',
  'chain/chain.c',
  'chain/modes.c',
  'chain/observe.c',
  'chain/signals.c',
  'chain/start.c',
  'config/fields.c',
  'config/node.c',
  'config/rig.c',
  'config/yaml.c',
  'control/equilibrium.c',
  'control/fallback.c',
  'control/regulator.c',
  'formats/csv.c',
  'math/interval.c',
  'math/matrix.c',
  'math/riccati.c',
  'model/derivative.c',
  'model/dynamics.c',
  'model/expression.c',
  'model/formula.c',
  'model/graph.c',
  'model/hash.c',
  'model/lanes.c',
  'model/model.c',
  'model/names.c',
  'model/signals.c',
  'model/tape.c',
  'model/tape_interval.c',
  'observer/dob.c',
  'observer/estimator.c',
  'plugin/controller.c',
  'plugin/host.c',
  'plugin/loader.c',
  'plugin/plant.c',
  'safety/cause.c',
  'safety/constraints.c',
  'safety/filter.c',
  'safety/gate.c',
  'safety/monitor.c',
  'simulation/simulation.c',
)

core_deps = [
  math_dep, jansson_dep, plugin_header_dep, dependency('yaml-0.1'), dependency('libmd'),
]

# The way from the installed programs to the installed plugins, so that the tree can be moved.
plugins_from_bindir = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'), get_option('prefix') / plugin_dir,
  check: true).stdout().strip()

core_dep = declare_dependency(
  link_with: static_library('core', core_sources,
    include_directories: root_include, dependencies: core_deps, pic: true,
    c_args: '-DCTRLD_PLUGINS_FROM_BINDIR="@0@"'.format(plugins_from_bindir)),
  include_directories: root_include,
  dependencies: core_deps)
